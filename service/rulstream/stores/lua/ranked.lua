-- KEYS: fleet indexes. ARGV: limit, lower-case search text, then each band's first and last rank.
-- Returns, for each index and band, its first matches as id, rank, id, rank...
local limit, search = tonumber(ARGV[1]), ARGV[2]
local step = search == '' and limit or 1000
local streams = {}

for _, index in ipairs(KEYS) do
  for band = 3, #ARGV, 2 do
    local found = {}
    local from = redis.call('ZCOUNT', index, '-inf', '(' .. ARGV[band])
    local last = redis.call('ZCOUNT', index, '-inf', ARGV[band + 1]) - 1
    while from <= last and #found < 2 * limit do
      for _, id in ipairs(redis.call('ZRANGE', index, from, math.min(from + step - 1, last))) do
        if #found < 2 * limit and id:lower():find(search, 1, true) then
          found[#found + 1] = id
          found[#found + 1] = redis.call('ZSCORE', index, id)
        end
      end
      from = from + step
    end
    streams[#streams + 1] = found
  end
end
return streams
