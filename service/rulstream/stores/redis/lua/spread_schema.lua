-- KEYS: a bucket's copy of the schema. ARGV: the schema. A copy with a later claim stays.
local function claim(schema)
  local readable, fields = pcall(cjson.decode, schema)
  return readable and type(fields) == 'table' and tonumber(fields.claim) or 0
end

local copy = redis.call('GET', KEYS[1]) or ''
if copy == ARGV[1] then return 1 end
if claim(copy) > claim(ARGV[1]) then return 0 end
redis.call('SET', KEYS[1], ARGV[1])
return 1
