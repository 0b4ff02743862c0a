#!lua name=limiter

--[=== A sliding log. Its arguments are the limit, and the window in seconds. ===]
local MICROS = 1000000
local verdicts = {allowed = 1, denied = 0}
-- Tells apart the calls of one microsecond.
local sequence = 0

local function now()
  local time = redis.call('TIME')
  return time[1] * MICROS + time[2]
end

local function slidingLog(keys, args)
  local log, limit, at = keys[1], tonumber(args[1]), now()
  redis.call('ZREMRANGEBYSCORE', log, '-inf', at - args[2] * MICROS)
  local used = redis.call('ZCARD', log)
  if used >= limit then
    return {verdicts.denied, 0}
  end
  sequence = sequence + 1
  redis.call('ZADD', log, at, string.format('%d:%d', at, sequence))
  redis.call('EXPIRE', log, args[2])
  return {verdicts.allowed, limit - used - 1}
end

redis.register_function('sliding_log', slidingLog)
redis.register_function{
  function_name = 'used',
  callback = function(keys) return redis.call('ZCARD', keys[1]) end,
  flags = {'no-writes'},
}
