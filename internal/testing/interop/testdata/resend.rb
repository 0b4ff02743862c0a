# Sends one call through redis-rb, whose reply may be lost.
# Its arguments are a port, and whether to leave resending on.
require "redis"

settings = ARGV[1] == "true" ? {} : { reconnect_attempts: 0 }
begin
  Redis.new(host: "127.0.0.1", port: ARGV[0].to_i, **settings).call("RL.TOKEN", "k", 10, 1)
rescue Redis::ConnectionError
  nil
end
