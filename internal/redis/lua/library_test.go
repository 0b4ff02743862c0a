package lua

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var libraryResults = map[string]string{
	"return select(-2, 'a', 'b', 'c')":                                       "b c",
	"return unpack({1, 2}, 2, 3)":                                            "2 nil",
	"return tonumber('z', 36), tonumber('2', 2), tonumber(' 1 ')":            "35 nil 1",
	"return xpcall(function() error(1, 0) end, function(e) return -e end)":   "false -1",
	"return setmetatable({}, {__concat = function(_, b) return b end}) .. 1": "1",

	"return ('hello'):sub(-3, -2), ('abc'):reverse():upper(), ('ab'):byte(1, 9)": "ll CBA 97 98",
	"return ('a.b'):find('.', 1, true)":                                          "2 2",
	"return ('k=12;'):find('(%a)=(%d+)()')":                                      "1 4 k 12 5",
	"return ('f(a(b))c'):match('%b()'), ('<a><b>'):match('<(.-)>')":              "(a(b)) a",
	"return ('abcc'):match('(.)%1'), ('ab'):match('^b'), ('a]'):match('[^a-z]')": "c nil ]",
	"return ('one two'):gsub('%f[%w]%w', string.upper)":                          "One Two 2",
	"return ('abc'):gsub('%w', {a = 1, b = false}, 2)":                           "1bc 2",
	"return ('ab'):gsub('(a)(b)', '%2%1%0%%')":                                   "baab% 1",
	"local s = '' for w in ('a,,b'):gmatch('[^,]+') do s = s .. w end return s":  "ab",
	`return ('%-3s|%5.1f|%#x|%q'):format('a', 2.26, 255, '"')`:                   `a  |  2.3|0xff|"\""`,

	"local t = {1, 3} table.insert(t, 2, 2) return table.remove(t, 1), table.concat(t, '-')":  "1 2-3",
	"local t = {} for i = 1, 33000 do t[i] = i end return table.remove(t), #t, t[32768]":      "33000 32999 32768",
	"local t, at = {}, 1790000000 table.insert(t, at, 'x') return t[at], unpack(t, at, at)":   "x x",
	"return math.fmod(-7, 3), math.ldexp(1, 4), math.modf(-2.5)":                              "-1 16 -2 -0.5",
	"math.randomseed(3) local a = math.random() math.randomseed(3) return a == math.random()": "true",
	"return bit.tobit(2^32 + 1), bit.bxor(5, 3, 1), bit.arshift(-8, 1), bit.rshift(-1, 28)":   "1 7 -4 15",
	"return bit.tohex(bit.ror(1, 1)), bit.tohex(255, -4)":                                     "80000000 00FF",
	"return struct.size('!4bi'), struct.pack('>H<H', 258, 258):byte(1, -1)":                   "8 1 2 2 1",
	"return struct.unpack('hdsBc0', struct.pack('hdsBc0', -2, 0.5, 'ab', 3, 'xyz'))":          "-2 0.5 ab xyz 18",
	`return cjson.encode({1, {a = '/\n\1'}, {}, cjson.null})`:                                 `[1,{"a":"\/\n\u0001"},{},null]`,
	`local v = cjson.decode([[ {"a": [-1e2, true, "\ud83d\ude00\t|"]} ]]) return unpack(v.a)`: "-100 true 😀\t|",
	"return #cmsgpack.pack(300), cmsgpack.unpack(cmsgpack.pack({7, k = -0.5})).k":             "3 -0.5",
	"return cmsgpack.unpack_one(cmsgpack.pack('a', true))":                                    "2 a",
	"return table.foreach({4, 5}, function(k, v) if v == 5 then return k end end)":            "2",
}

func TestLibraries(t *testing.T) {
	for chunk, want := range libraryResults {
		assert.Equal(t, want, show(t, chunk), chunk)
	}
}

var libraryRefusals = map[string]string{
	"string.rep()":                "bad argument #1 to 'rep' (string expected, got no value)",
	"math.floor({})":              "bad argument #1 to 'floor' (number expected, got table)",
	"math.random(2, 1)":           "interval is empty",
	"unpack({}, 1, 8001)":         "too many results",
	"('x'):rep(8001):byte(1, -1)": "string slice too long",
	"('a'):find('[a')":            "missing ']'",
	"('a'):match('%')":            "ends with '%'",
	"('a'):match('(a')":           "unfinished capture",
	"('a'):match('%b')":           "unbalanced pattern",
	"('a'):match(('()'):rep(33))": "too many captures",
	"('%y'):format(1)":            "invalid option '%y'",
	"table.concat({{}})":          "invalid value (table) at index 1",
	"struct.unpack('i', 'abc')":   "data string too short",
	"struct.size('!3i')":          "not a power of 2",
	"cjson.decode('[1,')":         "Expected JSON",
	"cjson.encode({[100] = 1})":   "excessively sparse",

	"local t = {} t.t = t cjson.encode(t)":             "excessive nesting",
	"cjson.decode(('['):rep(1001) .. (']'):rep(1001))": "too many nested",
	`cmsgpack.unpack('\221\255\255\255\255')`:          "Missing bytes",
}

func TestLibrariesRefuseBadArguments(t *testing.T) {
	for chunk, want := range libraryRefusals {
		assert.Contains(t, show(t, chunk), want, chunk)
	}
}

// A name added here is open to every client, so the list is spelled out.
func TestTheSandboxHasOnlyTheseNames(t *testing.T) {
	for table, want := range map[string]string{
		"_G": "_G _VERSION assert bit cjson cmsgpack error getmetatable ipairs math next pairs pcall rawequal rawget rawset " +
			"select setmetatable string struct table tonumber tostring type unpack xpcall",
	} {
		assert.Equal(t, want, show(t, "local t = {} for name in pairs("+table+") do t[#t + 1] = name end table.sort(t) return unpack(t)"))
	}
	assert.Contains(t, show(t, "return require"), "nonexistent global variable 'require'")
}

func TestEverySharedTableIsReadOnly(t *testing.T) {
	names := []string{"_G"}
	for name, value := range environment.constants {
		if value.is(KindTable) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		for _, write := range []string{"t.new = 1", "t[next(t)] = nil", "rawset(t, 1, 1)", "table.remove(t)", "table.sort(t)", "setmetatable(t, {})"} {
			assert.Contains(t, show(t, "local t = "+name+" "+write), "readonly table", "%s: %s", name, write)
		}
		assert.Equal(t, "nil", show(t, "return getmetatable("+name+")"))
	}
}

func TestAMachineIsCleanAfterAnyEnding(t *testing.T) {
	m := newMachine(ampleSteps)
	for _, ending := range []string{"return 1, 2", "error('x')", "pcall(pcall, error)", "pcall(pcall, string.rep, 'x', 1e9)"} {
		_, _ = runOn(t, m, "local t = setmetatable({1, k = 2}, {}) math.randomseed(1) "+ending)
		result, err := runOn(t, m, "local t = {} return tostring(getmetatable(t)) .. tostring(next(t))")
		require.NoError(t, err, ending)
		assert.Equal(t, "nilnil", result, ending)
		assert.Zero(t, m.random, ending)
	}
}
