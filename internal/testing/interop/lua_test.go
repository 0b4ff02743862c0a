//go:build interop

package interop

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// luaGrammar is random Lua. Each capital word stands for one of its lines; the
// first few lines of each refer to no others, so that expansion can end.
var luaGrammar = map[string]string{
	"NUM": `0 ¦ 1 ¦ 2 ¦ 3 ¦ 7 ¦ 0.1 ¦ 2.5 ¦ 010 ¦ 0x1F ¦ 1e15 ¦ 1e-5 ¦ 1798169473471234 ¦ a ¦ b ¦ t[1] ¦ t.n ¦ "10" ¦ "010" ¦ " 1e2 " ¦ ARGV[1]
		(NUM + NUM) ¦ NUM - NUM ¦ NUM * NUM ¦ (NUM / 8) ¦ (NUM % 7) ¦ (NUM % 0.3) ¦ (NUM % -2) ¦ (- NUM) ¦ 2 ^ INT ¦ #STR ¦ #t
		math.floor(NUM) ¦ math.ceil(NUM) ¦ math.max(NUM, NUM) ¦ math.min(NUM, NUM, NUM) ¦ math.abs(NUM) ¦ math.fmod(NUM, 3) ¦ (math.modf(NUM))
		tonumber(NUM) ¦ (tonumber(STR) or 4) ¦ (BOOL and NUM or NUM) ¦ (f(NUM, ANY)) ¦ select('#', LIST) ¦ bit.bxor(NUM, INT) ¦ bit.lshift(NUM, INT) ¦ bit.arshift(NUM, INT)
		(struct.unpack(">d", struct.pack(">d", NUM))) ¦ (struct.unpack("<h", struct.pack("<i3", INT))) ¦ cjson.decode(cjson.encode({NUM}))[1]`,
	"INT": `0 ¦ 1 ¦ 2 ¦ 3 ¦ 5 ¦ (-1) ¦ (-2) ¦ 9 ¦ "2" ¦ 1.5
		#t`,
	"STR": `"" ¦ "a" ¦ "ab:cd:12" ¦ "Hello (x(y)) 1.5" ¦ "\255\n/" ¦ "12" ¦ s ¦ KEYS[1]
		(STR .. STR) ¦ (STR .. NUM .. STR) ¦ tostring(NUM) ¦ string.sub(STR, INT, INT) ¦ (STR):sub(INT) ¦ (STR):upper() ¦ (STR):rep(INT) ¦ (STR):reverse()
		string.format("%5.2f|%g|%e", NUM, NUM, NUM) ¦ string.format("%d|%05d|%-4x|%s", NUM, INT, INT, NUM) ¦ string.format("%q%6s%.1s%%", STR, STR, STR)
		(string.gsub(STR, PATTERN, "<%0%1>")) ¦ (string.gsub(STR, PATTERN, f, INT)) ¦ (string.gsub(STR, PATTERN, {a = 1})) ¦ table.concat({STR, NUM, STR}, ",")
		type(ANY) ¦ cjson.encode({STR, {k = NUM}}) ¦ cjson.decode(cjson.encode(STR)) ¦ bit.tohex(NUM, INT) ¦ redis.sha1hex(STR) ¦ struct.pack("!4bIsc1", INT, INT, STR, "z")`,
	"PATTERN": `"a" ¦ "" ¦ "%d+" ¦ "%a*" ¦ "." ¦ "^(%w+):" ¦ "(.-):(.*)$" ¦ "[^:]+" ¦ "%b()" ¦ "%f[%w]%w" ¦ "()l?" ¦ "(l)%1" ¦ "[%d.a-c]" ¦ "%s-%p" ¦ "[]]" ¦ "%U$"
		(PATTERN .. PATTERN) ¦ "[a" ¦ "(a" ¦ "a%"`,
	"BOOL": `true ¦ false ¦ nil ¦ c ¦ t.absent
		(NUM + 0 < NUM + 0) ¦ (ANY == ANY) ¦ (STR .. "" <= STR .. "") ¦ (not ANY) ¦ (BOOL and BOOL) ¦ (BOOL or BOOL)`,
	"ANY": `a ¦ b ¦ c ¦ s ¦ nil ¦ 1
		NUM ¦ STR ¦ BOOL ¦ (ANY or ANY) ¦ (ANY and ANY) ¦ (ANY and ANY or ANY) ¦ (LIST)`,
	"LIST": `unpack(t, 1, 2) ¦ f(a, b)
		f(ANY, ANY) ¦ string.find(STR, PATTERN, INT) ¦ string.match(STR, PATTERN) ¦ string.byte(STR, INT, INT) ¦ select(2, ANY, ANY, LIST)
		(pcall(function() STATEMENT error("x") end)) ¦ pcall(f, ANY) ¦ string.find(STR, STR, 1, true)`,
	"STATEMENT": `a, b = b, a; ¦ a, b = 0, a; ¦ t.n, a = a, t.n; ¦ c = not c; ¦ bump();
		a = NUM; ¦ a, b = NUM, NUM; ¦ b, t.n, t[1] = NUM, NUM, NUM; ¦ s = STR; ¦ c = ANY; ¦ c = c and ANY or ANY; ¦ c, s = ANY, STR, ANY; ¦ show(LIST); ¦ show(ANY, ANY);
		if ANY then STATEMENT elseif BOOL then STATEMENT else STATEMENT end ¦ for i = INT, INT do a = a + i; STATEMENT end ¦ do local a, b = b, a; STATEMENT show(a, b) end
		table.insert(t, NUM); ¦ table.insert(t, 2, NUM); ¦ if #t > 2 then show(table.remove(t, INT)) end ¦ for i, v in ipairs({NUM, STR, n = f(1)}) do show(i, v) end
		for x, y in string.gmatch(STR, PATTERN) do show(x, y) end ¦ show((pcall(function() STATEMENT STATEMENT error({}) end))); ¦ repeat local z = ANY; STATEMENT until z or true;
		do local u = {NUM + 0, NUM + 0, NUM + 0}; table.sort(u); show(u[1] + 1, u[3] + 1) end ¦ while ANY do STATEMENT break end
		do local n = 0 while BOOL or n < 3 do if BOOL then STATEMENT end n = n + 1; show(n); if n > 2 then break end end end ¦ for _, v in next, {NUM, NUM} do if BOOL then break end show(v) end
		do local g for i = 1, 3 do if BOOL or i > 1 then local j = NUM; g = function() return j, i end; STATEMENT break end end local w, x, y, z = 1, 2, 3, 4; show(g()) end
		(function(a, s, ...) local c = 9; STATEMENT STATEMENT show(a, s, c); s = (...); show(s, c) end)(NUM, STR, ANY); ¦ (function(s, a) local b = 8; a = NUM; STATEMENT show(a, b) end)(STR, 5);
		do local n = 0 repeat if BOOL then STATEMENT end local m = n; n = n + 1; show((function() return m end)()) until n > 2 or BOOL end
		do local u = TABLE; CHANGE CHANGE CHANGE CHANGE CHANGE CHANGE show(#u) for k, v in pairs(u) do show(k, v) end show(unpack(u)) end ¦ do local u = TABLE; for i = 1, 20 do CHANGE end show(#u, next(u)) end
		do local u = TABLE; CHANGE show(cmsgpack.pack(u, ANY):byte(1, -1)); show(pcall(cjson.encode, u)); for k, v in pairs(cmsgpack.unpack(cmsgpack.pack(u))) do show(k, v) end end
		do local o, p = OBJECT, OBJECT; show(pcall(function() return OPERATION end)); show(pcall(function() o[KEY] = ANY; return OPERATION end)) end ¦ math.randomseed(INT * 1234567); show(math.random(), math.random(9), math.random(5, 1000));
		show(pcall(function() return ANY + ANY end)); ¦ show(pcall(function() local z = ANY; return z.x.y end)); ¦ show(pcall(function() return #ANY .. ANY .. t.absent end)); ¦ show(pcall(function() return ANY < ANY end));
		show(table.foreach(t, function(k, v) show(k, v) return BOOL or nil end)); ¦ show(pcall(error, ANY, INT)); ¦ (function(...) show(arg.n, arg[1]) end)(LIST); ¦ a = a + (function() bump() return 1 end)();`,
	"KEY": `1 ¦ 2 ¦ 3 ¦ 4 ¦ 5 ¦ 6 ¦ 8 ¦ 9 ¦ 17 ¦ 60 ¦ 3600 ¦ 0 ¦ (-1) ¦ 2.5 ¦ "a" ¦ "b" ¦ "tokens" ¦ "a rather long name, of over thirty-two bytes" ¦ true ¦ false
		(#t + 1) ¦ 1 ¦ 2 ¦ 3 ¦ 4 ¦ 7 ¦ 60 ¦ "k" .. INT ¦ "n" ¦ 1e9`,
	"ITEM": `1 ¦ "v" ¦ nil
		2.5 ¦ false ¦ nil ¦ -300 ¦ 70000`,
	"TABLE": `{} ¦ {1, nil, 3} ¦ {nil, nil, 3, nil}
		{ITEM, ITEM, ITEM, ITEM, ITEM} ¦ {[KEY] = ITEM, ITEM, [KEY] = ITEM} ¦ {[KEY] = 1, [KEY] = 2, [KEY] = 3} ¦ {k = 1, f(ITEM, ITEM, ITEM)} ¦ {1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, ITEM, ITEM, ITEM}`,
	"CHANGE": `u[#u + 1] = 1; ¦ table.remove(u); ¦ u[2] = nil;
		u[KEY] = ITEM; ¦ u[KEY] = 1; ¦ table.insert(u, ITEM); ¦ table.insert(u, INT, ITEM); ¦ table.remove(u, INT); ¦ CHANGE CHANGE`,
	"OBJECT": `setmetatable({}, meta) ¦ setmetatable({1}, {__index = t, __newindex = t}) ¦ 2
		setmetatable({}, meta) ¦ setmetatable({}, {__index = setmetatable({}, meta), __le = f, __eq = f, __metatable = 1}) ¦ setmetatable({}, {__lt = meta.__lt}) ¦ ANY`,
	"OPERATION": `o + p ¦ o % 2 ¦ -o ¦ o == p ¦ o < p ¦ o >= p
		1 .. o .. p .. 2 ¦ o[KEY] ¦ o(ANY) ¦ o:n() ¦ #o ¦ o <= p ¦ o ~= p ¦ "2" * o ¦ type(getmetatable(t)) ¦ o ^ p`,
}

const luaFrame = `
local a, b, c, s, t, shown = 1, 2, false, "s", {4, 5, n = 6}, {}
local function f(x, ...) return x, ... end
local function bump() a, b = a + 1, a end
local function show(...)
  for i = 1, select('#', ...) do shown[#shown + 1] = tostring((select(i, ...))) end
end
local meta = {}
for name in ("add sub mul div mod pow unm concat eq lt call index newindex"):gmatch("%%a+") do
  meta["__" .. name] = function(x, y) show(name, type(x), type(y)) return name ~= "lt" and #name end
end
%s
show(a, b, c, s, t.n, unpack(t))
return shown`

var luaSymbol = regexp.MustCompile(`\b(NUM|INT|STR|PATTERN|BOOL|ANY|LIST|STATEMENT|KEY|ITEM|TABLE|CHANGE|OBJECT|OPERATION)\b`)

func (g *generator) lua(text string, depth int) string {
	return luaSymbol.ReplaceAllStringFunc(text, func(symbol string) string {
		choices, deeper, _ := strings.Cut(luaGrammar[symbol], "\n")
		if g.IntN(4) < depth {
			choices = strings.ReplaceAll(deeper, "\n", "¦")
		}
		all := strings.Split(choices, "¦")
		return g.lua(strings.TrimSpace(all[g.IntN(len(all))]), depth-1)
	})
}

// Zero's sign is left out: both compilers take 0 and -0 for one constant, but
// fold different expressions. A NaN's sign is the processor's choice.
var signWithoutMeaning = regexp.MustCompile(`[ -]+(nan|0\b)`)

// Which operand an error can name depends on what Lua's compiler has folded. Addresses are chance.
var operandOrAddress = regexp.MustCompile(`\w+ '[^']*' \((a \w+ value)\)|(table|function): 0x\w+`)

func essence(shown string) string {
	return signWithoutMeaning.ReplaceAllString(operandOrAddress.ReplaceAllString(shown, "$1$2"), "$1")
}

func TestRandomLua(t *testing.T) {
	p, g := newPair(t), newGenerator()
	succeeded := 0
	for range 10_000 {
		body := g.lua("STATEMENT\nSTATEMENT\nshow(ANY, LIST)", 4)
		ours, redis := p.call("EVAL", fmt.Sprintf(luaFrame, body), "1", "key", "1.5")
		require.Equal(t, string(redis.Type), string(ours.Type), "%s\nRedis: %s\nours: %s", body, redis, ours)
		require.NotContains(t, redis.Text, "Error compiling", body)
		if redis.Type != '-' {
			succeeded++
			require.Equal(t, essence(redis.String()), essence(ours.String()), body)
		}
	}
	assert.Greater(t, succeeded, 5000)
}

func (g *generator) pieces(most int, choices ...string) (text string) {
	for range g.IntN(most + 1) {
		text += choices[g.IntN(len(choices))]
	}
	return text
}

func TestRandomBracketsAndComments(t *testing.T) {
	p, g := newPair(t), newGenerator()
	succeeded := 0
	for range 1500 {
		body := g.pieces(7, "[", "]", "=", "[[", "]]", "[=[", "]=]", "--", "--[", "--[=", "\n", "\r", "\f", "\v", " ", "'", `"`, `\`)
		for _, source := range []string{"return 1 --" + body + "\n+ 2", "return [" + body + "]", "return '" + body + "' --[= x"} {
			ours, redis := p.call("EVAL", source, "0")
			require.Equal(t, string(redis.Type), string(ours.Type), "%q\nRedis: %s\nours: %s", source, redis, ours)
			if redis.Type != '-' {
				succeeded++
				require.Equal(t, redis, ours, "%q", source)
			}
		}
	}
	assert.Greater(t, succeeded, 1000)
}

func TestRandomNumbersInABase(t *testing.T) {
	p, g := newPair(t), newGenerator()
	const source = "local n = tonumber(ARGV[1], ARGV[2]) return n and string.format('%.0f', n)"
	for range 3000 {
		text := g.pieces(4, "-", "+", " ", "\t", "\x00", "0", "1", "0x", "0X", "fF", "z", "_", ".", "\u212a", "1111111111111111111111")
		p.same("EVAL", source, "0", text, g.pick("2 8 16 16 16 34 36 2.5 1 37 4294967312"))
	}
}

func TestScriptRepliesAndErrors(t *testing.T) {
	for _, protocol := range []string{"2", "3"} {
		p := newPair(t)
		p.call("HELLO", protocol)
		for _, source := range []string{
			"", "return {1, 2.9, -2.9, true, false, 'x', nil, 3}", "return {1e30, {}, {{'deep'}}}", "return function() end", "return cjson.null",
			"return {err = 'boom'}", "return {ok = 'a\\r\\nb'}", "return {double = 1.5}", "return {map = {a = 1}}", "return {set = {a = 1}}",
			"return redis.error_reply('boom')", "return redis.error_reply('-MY boom')", "return redis.error_reply(5)", "return redis.status_reply('fine')",
			"return redis.call('nope')", "return redis.call('get')", "return redis.call()", "return redis.call('get', {})", "return redis.call('multi')",
			"return redis.pcall('nope')", "return {pcall(redis.call, 'nope')}", "return {xpcall(function() redis.call('nope') end, type)}",
			"\n\nerror('boom')", "error('boom', 0)", "error({err = 'MY thing'})", "error({})", "error()", "error(5)", "assert(false, 'why')",
			"local function f()\nerror('up', 2)\nend\nf()", "x = 1", "return y", "string.x = 1", "function g() end", "return redis.sha1hex()",
			"local t = {} return t.a.b", "local n return n + 1", "return ARGV[1] .. 'x'", "return tonumber(ARGV[1]) > 1", "KEYS:nope()", "for i = 1, {} do end",
			"return string.rep()", "return tonumber()", "return cjson.encode({[1] = 1, [100] = 2})", "return redis.log(9, 'x')",
			"#!lua\nreturn 1", "#!lua flags=no-writes\nreturn redis.call('set', 'a', 1)", "#!lua flags=zz\n", "#!lua name=x\n", "#!py\n", "#!lua",
		} {
			p.same("EVAL", source, "0")
			if loaded := p.same("SCRIPT", "LOAD", source); loaded.Type == '$' {
				p.same("EVALSHA", strings.ToUpper(loaded.Text), "0")
				p.same("SCRIPT", "EXISTS", loaded.Text, "nothing")
			}
		}
		for _, line := range []string{
			"EVAL return -1", "EVAL return 1", "EVAL return x", "EVALSHA abc 0", "SCRIPT FLUSH x", "SCRIPT FLUSH ASYNC", "SCRIPT NOPE",
			"EXEC", "DISCARD", "MULTI", "MULTI", "WATCH a", "UNWATCH", "EXEC", "MULTI", "EXEC x", "EXEC", "MULTI", "RESET", "EXEC",
		} {
			p.same(strings.Fields(line)...)
		}
	}
}

func TestRandomLogicInEveryPlace(t *testing.T) {
	p, g := newPair(t), newGenerator()
	var logic func(depth int) string
	logic = func(depth int) string {
		if g.IntN(4) >= depth {
			return g.pick(`nil true false 1 "x" a b c d up t.n t.absent f(a) f(c) ...`)
		}
		form := g.pick("(#_and_#) (#_or_#) #_and_# #_or_# (not_#) (#_==_#) (#_~=_#) (a_<_2_and_#)")
		return regexp.MustCompile("#").ReplaceAllStringFunc(strings.ReplaceAll(form, "_", " "), func(string) string { return logic(depth - 1) })
	}
	places := []string{
		"c = @", "d = @", "a, b = 1, @", "up = @", "t.n = @", "t[@ or 1] = 1; show(t[1], t.x, t[true])", "local z = @; show(z)", "local y, z = @, @; show(y, z)",
		"show(@)", "show(@, @, 1)", "show(({@, @})[1], ({k = @}).k)", "show((function(...) return @ end)(...))", "if @ then show(1) else show(2) end",
		"while @ do show(1) break end", "show(1 + ((@) and 2 or 3))", "show(((@) and 'y' or 'n') .. ((@) and 1 or 0))", "show(t[@ or 'n'])", "c = not (@)", "c = (@) == (@)",
	}
	for range 15_000 {
		body := regexp.MustCompile("@").ReplaceAllStringFunc(places[g.IntN(len(places))], func(string) string { return logic(4) })
		p.same("EVAL", fmt.Sprintf(`
			local shown, up = {}, 5
			local function f(x) return x end
			local function show(...) for i = 1, select('#', ...) do shown[#shown + 1] = tostring((select(i, ...))) end end
			local function main(...)
				local a, b, c, d, t = 1, "b", false, nil, {n = 6}
				do local w, x, y, z = "stale", "stale", "stale", "stale" end
				%s; show(a, b, c, d, up, t.n)
			end
			main(7, 8)
			return shown`, body), "0")
		p.history = nil
	}
}
