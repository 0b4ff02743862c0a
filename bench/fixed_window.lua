-- A fixed window: KEYS[1], then limit, seconds and cost.
local count = redis.call('INCRBY', KEYS[1], ARGV[3])
if count == tonumber(ARGV[3]) then
  redis.call('EXPIRE', KEYS[1], ARGV[2])
end
local limit = tonumber(ARGV[1])
return {count <= limit and 1 or 0, math.max(0, limit - count), redis.call('PTTL', KEYS[1])}
