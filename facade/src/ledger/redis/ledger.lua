-- Every operation of the Redis ledger. ARGV is the format version, the operation and its arguments.
-- The reply is a list of strings, whose first is "ok" or what stood in the way.
--
-- meta      hash: format, run, total, page_size, pages, and each pass's cursor as first and retry
-- failed    sorted set: the failed pages, scored by their number
-- errors    hash: each failed page's error
-- holders   hash: who has each leased page
-- first, retry   sorted sets: each pass's leased pages, scored by when the lease ends
local meta, failed, errors, holders = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local leases = { first = KEYS[5], retry = KEYS[6] }
local call = redis.call

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function text(number) return string.format('%.0f', number) end

local format, run, total, page_size, pages =
    unpack(call('HMGET', meta, 'format', 'run', 'total', 'page_size', 'pages'))
if format and tonumber(format) > tonumber(ARGV[1]) then return { 'newer', format } end

local function counts()
    local failures = call('ZCARD', failed)
    return text(call('HGET', meta, 'first') - call('ZCARD', leases.first) - failures), text(failures)
end

local function is_running(pass) return call('ZCOUNT', leases[pass], '(' .. text(now), '+inf') > 0 end

local operations = {}

function operations.summary()
    return run and { 'ok', run, total, page_size, counts() } or { 'ok' }
end

function operations.failures(from)
    local reply = { 'ok' }
    for _, page in ipairs(call('ZRANGEBYSCORE', failed, from, '+inf', 'LIMIT', 0, 1000)) do
        table.insert(reply, page)
        table.insert(reply, call('HGET', errors, page) or '')
    end
    return reply
end

function operations.forget()
    if is_running('first') or is_running('retry') then return { 'busy' } end
    return { 'ok', text(call('UNLINK', unpack(KEYS))) }
end

function operations.begin(existing, new_run, new_total, new_page_size, new_pages)
    -- The same run means that the reply to this very request was lost.
    local stays = run == new_run or existing == 'Keep'
        or (existing == 'ReplaceUnlessFailed' and call('EXISTS', failed) == 1)
    if not (run and stays) then
        if operations.forget()[1] == 'busy' then return { 'busy' } end
        run, total, page_size = new_run, new_total, new_page_size
        call('HSET', meta, 'format', ARGV[1], 'run', run, 'total', total, 'page_size', page_size,
            'pages', new_pages, 'first', 0, 'retry', 0)
    end
    return operations.summary()
end

function operations.expire(of_run, milliseconds)
    -- A batch that has succeeded has no other key.
    if run == of_run and call('PTTL', meta) == -1 then call('PEXPIRE', meta, milliseconds) end
    return { 'ok' }
end

function operations.join(of_run, pass)
    if run ~= of_run then return { 'replaced' } end
    if pass == 'retry' and not is_running(pass) then
        call('DEL', leases.retry)
        call('HSET', meta, 'retry', 0)
    end
    return { 'ok' }
end

local function holds(holder, page) return call('HGET', holders, page) == holder end

function operations.renew(of_run, pass, holder, lease)
    if run ~= of_run then return { 'replaced' } end
    for index = 7, #ARGV do
        if holds(holder, ARGV[index]) then call('ZADD', leases[pass], 'XX', text(now + lease), ARGV[index]) end
    end
    return { 'ok' }
end

local function record(pass, holder, page, outcome, error)
    if outcome == 'done' then
        -- A success counts even if the lease was lost meanwhile.
        call('ZREM', leases.first, page)
        if call('ZREM', failed, page) == 1 then
            call('HDEL', errors, page)
            call('ZREM', leases.retry, page)
        end
    elseif not holds(holder, page) then
        return
    elseif outcome == 'failed' then
        call('ZREM', leases[pass], page)
        call('ZADD', failed, page, page)
        call('HSET', errors, page, error)
    else
        call('ZADD', leases[pass], 'XX', 0, page)
    end
    call('HDEL', holders, page)
end

-- Up to `wanted` pages that the pass has not handed out yet.
local function fresh(pass, wanted)
    local cursor = call('HGET', meta, pass)
    if pass == 'retry' then return call('ZRANGEBYSCORE', failed, cursor, '+inf', 'LIMIT', 0, wanted) end
    local found = {}
    for page = cursor, math.min(cursor + wanted, pages) - 1 do table.insert(found, text(page)) end
    return found
end

function operations.step(of_run, pass, holder, lease, wanted)
    if run ~= of_run then return { 'replaced' } end
    for index = 8, #ARGV, 3 do record(pass, holder, ARGV[index], ARGV[index + 1], ARGV[index + 2]) end

    local taken = call('ZRANGEBYSCORE', leases[pass], '-inf', text(now), 'LIMIT', 0, wanted)
    local more = fresh(pass, wanted - #taken)
    if #more > 0 then call('HSET', meta, pass, text(more[#more] + 1)) end
    for _, page in ipairs(more) do table.insert(taken, page) end

    local is_over = #taken == 0 and call('EXISTS', leases[pass]) == 0 and #fresh(pass, 1) == 0
    local lease_end = text(now + lease)
    for _, page in ipairs(taken) do
        call('ZADD', leases[pass], lease_end, page)
        call('HSET', holders, page, holder)
    end
    local reply = { 'ok', is_over and '1' or '0', counts() }
    for _, page in ipairs(taken) do table.insert(reply, page) end
    return reply
end

return operations[ARGV[2]](ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7])
