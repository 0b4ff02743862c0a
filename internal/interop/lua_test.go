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
		do local n = 0 repeat if BOOL then STATEMENT end local m = n; n = n + 1; show((function() return m end)()) until n > 2 or BOOL end`,
}

const luaFrame = `
local a, b, c, s, t, shown = 1, 2, false, "s", {4, 5, n = 6}, {}
local function f(x, ...) return x, ... end
local function bump() a, b = a + 1, a end
local function show(...)
  for i = 1, select('#', ...) do shown[#shown + 1] = tostring((select(i, ...))) end
end
%s
show(a, b, c, s, t.n, unpack(t))
return shown`

var luaSymbol = regexp.MustCompile(`\b(NUM|INT|STR|PATTERN|BOOL|ANY|LIST|STATEMENT)\b`)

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
			require.Equal(t, signWithoutMeaning.ReplaceAllString(redis.String(), "$1"), signWithoutMeaning.ReplaceAllString(ours.String(), "$1"), body)
		}
	}
	assert.Greater(t, succeeded, 5000)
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

// gopher-lua compiles "and", "or" and "not" differently in each place they stand.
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
