package math

import (
	"fmt"
	"math"
	"math/big"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/script"
)

// Sum returns the function sum.
func Sum() *script.Builtin {
	return script.Func("sum", "Adds up the items. Rounding errors of floats do not pile up.", sum,
		script.Required("iterable", "Numbers, or other values that `+` can add to `start`."),
		script.Optional("start", starlark.MakeInt(0), "The sum of no items."))
}

func sum(t *script.Thread, args *script.Args) (starlark.Value, error) {
	items := script.As[starlark.Iterable](args, "iterable", "iterable")
	if err := args.Err(); err != nil {
		return nil, err
	}
	total := args.Value("start")
	lost := 0.0
	index := 0
	for item := range starlark.Elements(items) {
		next, err := starlark.Binary(syntax.PLUS, total, item)
		if err != nil {
			return nil, fmt.Errorf("sum: cannot add item %d, of type %s, to a total of type %s",
				index, item.Type(), total.Type())
		}
		if f, ok := next.(starlark.Float); ok && !math.IsInf(float64(f), 0) {
			a, _ := starlark.AsFloat(total)
			b, _ := starlark.AsFloat(item)
			lost += roundingError(a, b, float64(f))
		}
		total = next
		index++
		if index%1024 == 0 && t.Context().Err() != nil {
			return nil, t.Context().Err()
		}
	}
	if f, ok := total.(starlark.Float); ok {
		return f + starlark.Float(lost), nil
	}
	return total, nil
}

// roundingError returns what was lost when a + b was rounded to sum, as in Neumaier's summation.
func roundingError(a, b, sum float64) float64 {
	if math.Abs(a) < math.Abs(b) {
		return b - sum + a
	}
	return a - sum + b
}

// Round returns the function round.
func Round() *script.Builtin {
	return script.Func("round", "Rounds a number as Python does: an exact half goes to the even neighbour.", round,
		script.Required("number", "An int or a float."),
		script.Optional("ndigits", starlark.None,
			"How many decimals to keep; -2 rounds to hundreds. Without it, the result is an int."))
}

func round(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	const mostDigits = 400 // past the range of floats
	digits := min(args.Int("ndigits", -mostDigits), mostDigits)
	switch number := args.Value("number").(type) {
	case starlark.Int:
		return starlark.MakeBigInt(roundExactly(new(big.Rat).SetInt(number.BigInt()), digits).Num()), nil
	case starlark.Float:
		if !args.Has("ndigits") {
			rounded, err := starlark.NumberToInt(starlark.Float(math.RoundToEven(float64(number))))
			args.Reject("number", err)
			return rounded, nil
		}
		exact := new(big.Rat).SetFloat64(float64(number))
		if exact == nil {
			return number, nil
		}
		rounded, _ := roundExactly(exact, digits).Float64()
		return starlark.Float(rounded), nil
	}
	args.Want("number", "int or float")
	return nil, nil
}

// roundExactly rounds x to so many decimals, with halves going to the even neighbour.
// It overwrites x.
func roundExactly(x *big.Rat, digits int) *big.Rat {
	exponent := big.NewInt(int64(max(digits, -digits)))
	scale := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), exponent, nil))
	if digits < 0 {
		scale.Inv(scale)
	}
	x.Mul(x, scale)
	whole, remainder := new(big.Int).DivMod(x.Num(), x.Denom(), new(big.Int))
	versusHalf := remainder.Lsh(remainder, 1).Cmp(x.Denom())
	isOdd := whole.Bit(0) == 1
	if versusHalf > 0 || versusHalf == 0 && isOdd {
		whole.Add(whole, big.NewInt(1))
	}
	x.SetInt(whole)
	return x.Quo(x, scale)
}
