-- For wrk: sends the requests of a file in turn, each with a new number in place of its #########.
-- Arguments: the file, whose requests end in a NUL, and the milliseconds that a connection pauses between two.
local requests, sent = {}, 0

function init(arguments)
  for request in io.open(arguments[1], "rb"):read("*a"):gmatch("([^%z]+)%z") do
    requests[#requests + 1] = { request:match("^(.-)#########(.*)$") }
  end
  local pause = tonumber(arguments[2])
  delay = pause > 0 and function() return pause end or nil
end

function request()
  sent = sent + 1
  local parts = requests[sent % #requests + 1]
  return parts[1] .. (100000000 + sent) .. parts[2]
end

function done(summary)
  local errors = summary.errors
  print(string.format('{"answers": %d, "seconds": %f, "refusals": %d, "broken": %d}',
    summary.requests, summary.duration / 1e6, errors.status, errors.connect + errors.read + errors.write))
end
