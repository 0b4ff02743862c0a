package lua

import (
	"math"
)

func mathLibrary() Library {
	functions := Library{
		"max": extreme(func(a, b float64) bool { return a > b }),
		"min": extreme(func(a, b float64) bool { return a < b }),

		"ldexp": func(c Call) int { return c.returnNumber(math.Ldexp(c.number(1), c.Int(2))) },
		"frexp": func(c Call) int {
			fraction, exponent := math.Frexp(c.number(1))
			return c.returnNumber(fraction) + c.returnInt(exponent)
		},
		"modf": func(c Call) int {
			whole, fraction := math.Modf(c.number(1))
			if math.IsInf(whole, 0) {
				fraction = math.Copysign(0, whole)
			}
			return c.Return(Number(whole), Number(fraction))
		},
		"random":     mathRandom,
		"randomseed": mathRandomSeed,
	}
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		functions[name] = func(c Call) int { return c.returnNumber(f(c.number(1))) }
	}
	for name, f := range map[string]func(a, b float64) float64{"pow": math.Pow, "atan2": math.Atan2} {
		functions[name] = func(c Call) int { c.Spend(formatSteps); return c.returnNumber(f(c.number(1), c.number(2))) }
	}
	functions["fmod"], functions["mod"] = fmod, fmod
	return functions
}

// fmod takes a turn of a loop for each power of two between its operands.
func fmod(c Call) int {
	a, b := c.number(1), c.number(2)
	_, high := math.Frexp(a)
	_, low := math.Frexp(b)
	c.Spend(formatSteps + ItemSteps*max(0, high-low))
	return c.returnNumber(math.Mod(a, b))
}

// log10 is exact for powers of ten, as C's is and Go's is not.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); math.Abs(whole) < 308 && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

func extreme(beats func(a, b float64) bool) Function {
	return func(c Call) int {
		best := c.number(1)
		for i := 2; i <= c.Count; i++ {
			if n := c.number(i); beats(n, best) {
				best = n
			}
		}
		return c.returnNumber(best)
	}
}
