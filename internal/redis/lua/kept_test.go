package lua

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// keptFunction is a function whose upvalues last from one run to the next.
type keptFunction struct {
	*Kept
	m *Machine
}

func keepFunction(t *testing.T, source string) keptFunction {
	t.Helper()
	p, err := environment.Compile([]byte(source))
	require.NoError(t, err)
	f := keptFunction{m: newMachine(ampleSteps)}
	require.NoError(t, f.m.Protect(func() { f.Kept = f.m.Keep(f.m.Execute(p)) }))
	return f
}

func (f keptFunction) call(args ...[]byte) (result string, err error) {
	f.m.Reset()
	f.m.MayChange()
	err = f.m.Protect(func() {
		result = strings.Clone(f.m.CallWithArrays(f.Value, args).String())
		f.m.KeepChanges(f.Kept)
	})
	if err != nil {
		f.m.UndoChanges()
	}
	return result, err
}

const changesAtRandom = `
	local n, map, list, objects = 0, {}, {}, {}
	local function describe()
		local parts = {}
		for k, v in pairs(map) do parts[#parts + 1] = k .. '=' .. v.get() assert(map[k] == v) end
		for k, v in pairs(objects) do parts[#parts + 1] = k.name .. v assert(objects[k] == v) end
		table.sort(parts)
		return n .. table.concat(parts, ' ') .. table.concat(list, ' ') .. tostring(map.missing)
	end
	return function(args)
		math.randomseed(args[1])
		for _ = 1, math.random(20) do
			local key, choice = math.random(40), math.random(8)
			key, n = key % 2 == 0 and key / 2 or 'k' .. key, n + 1
			local text = 'v' .. n
			if choice == 1 then map[key] = {get = function() text = text:sub(-9) .. '.' return text end}
			elseif choice == 2 then map[key] = nil
			elseif choice == 3 then table.insert(list, 1, text)
			elseif choice == 4 then table.remove(list, 1)
			elseif choice == 5 then table.sort(list)
			elseif choice == 6 then objects[{name = text}] = text
			elseif choice == 7 then for k in pairs(objects) do if k.name:sub(-1) < '3' then objects[k] = nil end end
			else setmetatable(map, {__index = {missing = text}}) end
		end
		if args[2] then for i = 1, 20000 do map['big' .. i] = {} end return end
		return describe()
	end`

func TestChangesThatAreUndoneLeaveNoTrace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	undone, plain := keepFunction(t, changesAtRandom), keepFunction(t, changesAtRandom)
	seed := func() []byte { return fmt.Append(nil, random.IntN(1e6)) }
	for i := range 300 {
		for range random.IntN(3) {
			_, err := undone.call(seed())
			require.NoError(t, err)
		}
		if i%100 == 50 {
			_, err := undone.call(seed(), []byte("too much"))
			require.ErrorIs(t, err, errKeptSize)
		}
		undone.RollBack()

		shared := seed()
		want, err := plain.call(shared)
		require.NoError(t, err)
		got, err := undone.call(shared)
		require.NoError(t, err)
		require.Equal(t, want, got)
		plain.Commit()
		undone.Commit()
	}
}

func TestAChangeCopiesNothingElse(t *testing.T) {
	f := keepFunction(t, `local calls, plans = 0, {}
		for i = 1, 2000 do plans['p' .. i] = {hits = 0} end
		return function() calls = calls + 1 plans.p7.hits = calls plans.last = calls end`)
	const keys = 2
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() {
		_, _ = f.call()
		f.Commit()
	}), keys+1.0, "one for each key, and one for the result")
}

func TestKeptValuesAreBoundedHoweverTheyGrow(t *testing.T) {
	f := keepFunction(t, "local list = {} return function() list[#list + 1] = ('x'):rep(1000) end")
	calls := 0
	for ; calls < 2000; calls++ {
		if _, err := f.call(); err != nil {
			require.ErrorIs(t, err, errKeptSize)
			break
		}
		f.Commit()
	}
	assert.InDelta(t, 1050, calls, 70)

	_, err := keepFunction(t, "local t = {} return function() for i = 1, 1e3 do t[i] = ('x'):rep(2 ^ 20) end end").call()
	assert.ErrorIs(t, err, ErrMemory)
}
