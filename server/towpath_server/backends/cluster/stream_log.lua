-- Appends events to a thread's log, or with none only keeps the log alive. Returns its epoch and its last number.
-- KEYS: the stream, and a hash of facts about it.
-- ARGV: the most bytes to keep; milliseconds to keep them; then each event's run, name, data, token and whether its
-- run has had events before.
local log, facts = KEYS[1], KEYS[2]
local most, retention = tonumber(ARGV[1]), ARGV[2]
local OVERHEAD, WHILE_OPEN, ENDED = 250, 7 * 86400 * 1000, 2 ^ 53

local time = redis.call('TIME')
redis.call('HSETNX', facts, 'epoch', time[1] .. string.format('%06d', time[2]))
local known = redis.call('HMGET', facts, 'epoch', 'last', 'size', 'open')
local epoch, last, open = known[1], tonumber(known[2] or 0), tonumber(known[4] or 0)
local size = redis.call('EXISTS', log) == 1 and tonumber(known[3] or 0) or 0

local function drop_oldest()
  local entry = redis.call('XRANGE', log, '-', '+', 'COUNT', 1)[1]
  if not entry then size = 0 return end
  local run, name, data = entry[2][2], entry[2][4], entry[2][6]
  redis.call('XTRIM', log, 'MAXLEN', redis.call('XLEN', log) - 1)
  size = size - #data - OVERHEAD
  if name == 'run_done' then
    redis.call('HDEL', facts, 'cut:' .. run, 'token:' .. run)
  else
    redis.call('HSET', facts, 'cut:' .. run, 1)
  end
end

local function append(run, name, data)
  while size > 0 and size + #data + OVERHEAD > most do drop_oldest() end
  last, size = last + 1, size + #data + OVERHEAD
  redis.call('XADD', log, epoch .. '-' .. last, 'run', run, 'name', name, 'data', data)
end

for i = 3, #ARGV, 5 do
  local run, name, data, token = ARGV[i], ARGV[i + 1], ARGV[i + 2], tonumber(ARGV[i + 3])
  -- Tokens only grow, so an attempt that has been replaced shows itself by a smaller one.
  local newest = tonumber(redis.call('HGET', facts, 'token:' .. run))
  if run == '' then
    append(run, name, data)
  elseif newest ~= ENDED and (token or ENDED) >= (newest or 0) then
    if not newest then open = open + 1 end
    -- The run's earlier events are gone from here, or an attempt has replaced one that may not have sent its last.
    local missed = not newest and ARGV[i + 4] == '1' or newest and token and token > newest
    if missed and name ~= 'gap' then append(run, 'gap', '{"reason":"unavailable"}') end
    append(run, name, data)
    if name == 'run_done' then open, token = open - 1, ENDED end
    if not newest or (token and token ~= newest) then redis.call('HSET', facts, 'token:' .. run, token or 0) end
  end
end

redis.call('HSET', facts, 'last', last, 'size', size, 'open', open)
local life = open > 0 and WHILE_OPEN or retention
redis.call('PEXPIRE', facts, life)
if #ARGV > 2 then redis.call('PEXPIRE', log, life) end
return {epoch, last}
