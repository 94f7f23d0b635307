-- KEYS: the schema, then each engine's head, window and lives. Returns the schema, then the engines.
-- A key of the wrong type counts as missing.
local function read(missing, ...)
  local reply = redis.pcall(...)
  if type(reply) == 'table' and reply.err then return missing end
  return reply
end

local engines = { redis.call('GET', KEYS[1]) }
for key = 2, #KEYS, 3 do
  local closed = 0
  for _, life in ipairs(read({}, 'HKEYS', KEYS[key + 2])) do
    closed = math.max(closed, tonumber(life) or 0)
  end
  local rows = read({}, 'LRANGE', KEYS[key + 1], '0', '-1')
  engines[#engines + 1] = { read(false, 'GET', KEYS[key]), rows, closed }
end
return engines
