require "redis"

puts Redis.new(host: "127.0.0.1", port: ARGV[0]).call("RL.TOKEN", "k", 10, 1).join(",")
