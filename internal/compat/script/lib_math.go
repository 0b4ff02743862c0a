package script

import (
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

func mathLibrary() library {
	functions := library{
		"max": extreme(func(a, b float64) bool { return a > b }),
		"min": extreme(func(a, b float64) bool { return a < b }),

		"ldexp": func(c call) int { return c.returnNumber(math.Ldexp(c.number(1), c.int(2))) },
		"frexp": func(c call) int {
			fraction, exponent := math.Frexp(c.number(1))
			return c.returnNumber(fraction) + c.returnInt(exponent)
		},
		"modf": func(c call) int {
			whole, fraction := math.Modf(c.number(1))
			if math.IsInf(whole, 0) {
				fraction = math.Copysign(0, whole)
			}
			return c.returns(lua.LNumber(whole), lua.LNumber(fraction))
		},
		"random": mathRandom,
		"randomseed": func(c call) int {
			c.m.random = rand.New(rand.NewPCG(uint64(toInteger(c.number(1))), 0))
			return 0
		},
	}
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		functions[name] = func(c call) int { return c.returnNumber(f(c.number(1))) }
	}
	for name, f := range map[string]func(a, b float64) float64{"fmod": math.Mod, "mod": math.Mod, "pow": math.Pow, "atan2": math.Atan2} {
		functions[name] = func(c call) int { return c.returnNumber(f(c.number(1), c.number(2))) }
	}
	return functions
}

// log10 is exact for powers of ten, as C's is and Go's is not.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); math.Abs(whole) < 308 && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

func extreme(beats func(a, b float64) bool) function {
	return func(c call) int {
		best := c.number(1)
		for i := 2; i <= c.GetTop(); i++ {
			if n := c.number(i); beats(n, best) {
				best = n
			}
		}
		return c.returnNumber(best)
	}
}

func mathRandom(c call) int {
	fraction := rand.Float64()
	if c.m.random != nil {
		fraction = c.m.random.Float64()
	}
	n, low := c.GetTop(), 1.0
	switch n {
	case 0:
		return c.returnNumber(fraction)
	case 1:
	case 2:
		low = math.Trunc(c.number(1))
	default:
		c.m.raise("wrong number of arguments")
	}
	high := math.Trunc(c.number(n))
	if low > high {
		c.badArgument(n, "interval is empty")
	}
	return c.returnNumber(low + math.Floor(fraction*(high-low+1)))
}
