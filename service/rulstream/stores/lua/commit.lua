-- Compare-and-set for many engines. A script does not roll back, so each is checked first.
-- KEYS: for each engine its head, window and index; then, to close a life, its lives and
-- fingerprints.
-- ARGV: for each engine its id, token, held, head, rank, keep, the number of rows and the rows;
-- then, to close a life, its number, record and fingerprints.
local call, pcall = redis.call, redis.pcall
local applied, at = {}, 1

for key = 1, #KEYS - 2, 3 do
  local head, window = KEYS[key], KEYS[key + 1]
  local count = tonumber(ARGV[at + 6])
  local first, last = at + 7, at + 6 + count

  -- A key of the wrong type answers with an error table, and counts as missing.
  local token, held = pcall('GETRANGE', head, '0', '7'), pcall('LLEN', window)
  if type(token) == 'table' then token = '' end
  local spoiled = type(held) == 'table'
  if spoiled then held = 0 end

  if token == ARGV[at + 1] and held == tonumber(ARGV[at + 2]) then
    -- A full Redis refuses only a script's first write, so that one is always a growing one.
    call('SET', head, ARGV[at + 3])
    local keep = tonumber(ARGV[at + 5])
    if spoiled then call('DEL', window) end
    for from = first, last, 4000 do -- unpack is limited to 8,000 values
      call('RPUSH', window, unpack(ARGV, from, math.min(from + 3999, last)))
    end
    -- Old rows go last: while a Cluster slot moves, a script may not touch a key that it emptied.
    if keep == 0 then
      call('DEL', window)
    elseif held + count > keep then
      call('LTRIM', window, -keep, '-1')
    end
    call('ZADD', KEYS[key + 2], ARGV[at + 4], ARGV[at])
    applied[#applied + 1] = '1'
  else
    applied[#applied + 1] = '0'
  end
  at = last + 1
end

if ARGV[at] and applied[1] == '1' then
  if type(pcall('HLEN', KEYS[4])) == 'table' then call('DEL', KEYS[4]) end
  call('HSET', KEYS[4], ARGV[at], ARGV[at + 1])
  call('SET', KEYS[5], ARGV[at + 2])
end
return table.concat(applied)
