# Usage: ruby libraries.rb PORT
require "active_support"
require "rack"
require "rack/attack"
require "redis"

Rack::Attack.cache.store = Redis.new(host: "127.0.0.1", port: ARGV[0])
Rack::Attack.throttle("requests", limit: 3, period: 86_400) { |request| request.ip if request.path == "/" }
Rack::Attack.blocklist("probes") do |request|
  Rack::Attack::Fail2Ban.filter(request.ip, maxretry: 2, findtime: 86_400, bantime: 86_400) { request.path == "/probe" }
end

app = Rack::MockRequest.new(Rack::Attack.new(->(_) { [200, {}, ["ok"]] }))
statuses = ->(*paths) { p(paths.map { |path| app.get(path, "REMOTE_ADDR" => "192.0.2.1").status }) }

statuses.call("/", "/", "/", "/", "/other", "/probe", "/probe", "/other")
Rack::Attack.reset!
statuses.call("/", "/other")
