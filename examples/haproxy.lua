-- The action "lua.rlserver POLICY" asks rlserver about a request. It sets txn.verdict to
-- allowed, denied or refused, and leaves it unset in an outage.

local address = "abns@rlserver-8080"
-- If rlserver has passwords: "Basic " and the base64 of name:password.
-- A login that fails counts as an outage, and rlserver logs it.
local login = "none"
-- Every header is passed on but those that describe the connection or the body, and those set below.
local withheld = {}
for name in ([[host connection keep-alive upgrade te expect content-length transfer-encoding
  x-rlserver-authorization x-forwarded-host x-forwarded-method x-forwarded-uri]]):gmatch("%S+") do
  withheld[name] = true
end

local function question(txn, policy)
  local lines = { "GET /v1/auth/" .. policy .. " HTTP/1.1", "Host: rlserver" }
  for name, values in pairs(txn.http:req_get_headers()) do
    for i = 0, withheld[name] and -1 or #values do
      table.insert(lines, name .. ": " .. values[i])
    end
  end
  return table.concat(lines, "\r\n") .. "\r\n" .. table.concat({
    "Connection: close",
    "X-Rlserver-Authorization: " .. login,
    "X-Forwarded-For: " .. txn.sf:src(),
    "X-Forwarded-Host: " .. txn.sf:req_fhdr("host"),
    "X-Forwarded-Method: " .. txn.sf:method(),
    "X-Forwarded-Uri: " .. txn.sf:url(),
  }, "\r\n") .. "\r\n\r\n"
end

-- ask returns nil if there is no answer. It never asks twice, since that would charge twice.
local function ask(request)
  local socket = core.tcp()
  local answer = socket:connect(address) and socket:send(request) and socket:receive("*a")
  socket:close()
  return answer
end

core.register_action("rlserver", { "http-req" }, function(txn, policy)
  local answer = ask(question(txn, policy)) or ""
  local status = tonumber(answer:match("^HTTP/%S+ (%d+)"))
  if status == nil or status >= 500 then
    return
  end
  txn:set_var("txn.verdict", ({ [200] = "allowed", [429] = "denied" })[status] or "refused")
  for name, value in answer:gmatch("\n(r[%w-]+): ([^\r]*)") do
    local variable = name:gsub("-", "_")
    txn:set_var("txn." .. variable, value)
  end
end, 1)
