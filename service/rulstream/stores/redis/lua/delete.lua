-- KEYS: the schema, the fleet index, then the engine's own keys, its head first.
-- ARGV: the expected schema, the engine's id, and how its head must start.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return nil end
if ARGV[3] ~= '' and redis.pcall('GETRANGE', KEYS[3], 0, 7) ~= ARGV[3] then return 0 end
redis.call('DEL', unpack(KEYS, 3))
redis.call('ZREM', KEYS[2], ARGV[2])
return 1
