-- KEYS: the schema, and an engine's set of unreadable rows. ARGV: the expected schema, then the rows.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return nil end
for row = 2, #ARGV do
  redis.call('SADD', KEYS[2], ARGV[row])
end
return 1
