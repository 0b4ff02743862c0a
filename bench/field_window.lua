-- A sliding window in one hash, with a field for each minute that expires by itself.
local limit, window, minute = tonumber(ARGV[1]), ARGV[2], ARGV[3]
local used = 0
for _, count in ipairs(redis.call('HVALS', KEYS[1])) do
  used = used + tonumber(count)
end
if used >= limit then
  return 0
end
redis.call('HINCRBY', KEYS[1], minute, 1)
redis.call('HEXPIRE', KEYS[1], window, 'NX', 'FIELDS', 1, minute)
return 1
