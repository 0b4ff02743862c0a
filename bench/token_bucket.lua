-- The peer's token bucket: KEYS[1], then capacity, rate per second and cost.
-- It does RL.TOKEN's job and gives its reply. It takes the server's time, keeps
-- parts of a token, and writes nothing on a denial.
local capacity, rate, cost = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local tokens = capacity
local state = redis.call('HMGET', KEYS[1], 'tokens', 'at')
if state[1] then
  tokens = math.min(capacity, state[1] + math.max(0, now - state[2]) * rate / 1000)
end

local allowed, wait = 0, 0
if tokens >= cost then
  allowed, tokens = 1, tokens - cost
else
  wait = math.ceil((cost - tokens) * 1000 / rate)
end
local reset = math.ceil((capacity - tokens) * 1000 / rate)
if allowed == 1 then
  redis.call('HSET', KEYS[1], 'tokens', tokens, 'at', now)
  redis.call('PEXPIRE', KEYS[1], reset)
end
return {allowed, capacity, math.floor(tokens), wait, reset}
