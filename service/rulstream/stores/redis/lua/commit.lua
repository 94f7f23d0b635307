-- Compare-and-set for many engines. A script does not roll back, so all are checked first.
-- KEYS: each engine's head and window; their indexes; to refile one engine's closed lives, its
-- lives and fingerprints; and last the schema.
-- ARGV: a plan, with each engine's held, keep, number of rows, and index's place in KEYS; for each
-- engine its id, token, head, rank and rows; to refile, the number of closed lives, the last one's
-- fingerprints, and each changed life's number and record; and last the expected schema.
local KEYS, ARGV, call, pcall, read = KEYS, ARGV, redis.call, redis.pcall, struct.unpack
local PLAN, PLAN_SIZE = '<I4I4I4I4', 16
local plan, applied, heads, filed, spoiled = ARGV[1], {}, {}, {}, {}
local engines = #plan / PLAN_SIZE
if call('GET', KEYS[#KEYS]) ~= ARGV[#ARGV] then return string.rep('0', engines) end

local function with_many(command, key, values, first, last)
  for from = first, last, 4000 do -- unpack is limited to 8,000 values
    call(command, key, unpack(values, from, from + 3999 < last and from + 3999 or last))
  end
end

local at, won = 2, 0
for n = 1, engines do
  local held, _, count, index = read(PLAN, plan, (n - 1) * PLAN_SIZE + 1)
  -- A key of the wrong type answers with an error table, and counts as missing.
  local token, found = pcall('GETRANGE', KEYS[2 * n - 1], '0', '7'), pcall('LLEN', KEYS[2 * n])
  if token ~= ARGV[at + 1] and type(token) == 'table' then token = '' end
  if found ~= held and type(found) == 'table' then spoiled[n], found = true, 0 end
  if token == ARGV[at + 1] and found == held then
    applied[n], won = '1', won + 2
    heads[won - 1], heads[won] = KEYS[2 * n - 1], ARGV[at + 2]
    local entries = filed[index] or {}
    local size = #entries
    filed[index], entries[size + 1], entries[size + 2] = entries, ARGV[at + 3], ARGV[at]
  else
    applied[n] = '0'
  end
  at = at + 4 + count
end

-- Rows are written to their new place before they leave the old one, be that a window or a head:
-- after a crash, Redis can replay just the start of a script. A full Redis refuses only a script's
-- first write, which this order also makes a growing one.
local refiles = at < #ARGV and applied[1] == '1'
if refiles then
  if type(pcall('HLEN', KEYS[4])) == 'table' then call('DEL', KEYS[4]) end
  call('SET', KEYS[5], ARGV[at + 1])
  with_many('HSET', KEYS[4], ARGV, at + 2, #ARGV - 1)
end
at = 2
for n = 1, engines do
  local window, held, keep, count = KEYS[2 * n], read(PLAN, plan, (n - 1) * PLAN_SIZE + 1)
  if applied[n] == '1' then
    if spoiled[n] then call('DEL', window) end
    with_many('RPUSH', window, ARGV, at + 4, at + 3 + count)
    -- Old rows go last: while a Cluster slot moves, a script may not touch a key that it emptied.
    if keep == 0 then
      call('DEL', window)
    elseif held + count > keep then
      call('LTRIM', window, -keep, '-1')
    end
  end
  at = at + 4 + count
end
for from = 1, won, 4000 do
  call('MSET', unpack(heads, from, math.min(from + 3999, won)))
end
for index, entries in pairs(filed) do
  with_many('ZADD', KEYS[index], entries, 1, #entries)
end
for _, life in ipairs(refiles and call('HKEYS', KEYS[4]) or {}) do
  if (tonumber(life) or 0) > tonumber(ARGV[at]) then call('HDEL', KEYS[4], life) end
end
return table.concat(applied)
