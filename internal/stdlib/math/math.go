// Package math is the math module, and the functions sum and round.
package math

import (
	"math"

	starmath "go.starlark.net/lib/math"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
)

// Module returns the math module.
func Module() *script.Module {
	x := script.Required("x", "A number.")
	y := script.Required("y", "A number.")
	angle := script.Required("x", "An angle in radians.")
	return script.NewModule("math", "Functions of ints and floats, and the constants `e`, `pi` and `inf`.",
		function("ceil", "Returns the least int that is not below x.", x),
		function("floor", "Returns the greatest int that is not above x.", x),
		function("round", "Returns the nearest whole float, taking halves away from zero.", x),
		function("fabs", "Returns x without its sign, as a float.", x),
		function("copysign", "Returns x with the sign of y.", x, y),
		function("mod", "Returns what is left of x / y, with the sign of x.", x, y),
		function("remainder", "Returns x less the nearest multiple of y.", x, y),
		function("pow", "Returns x to the power y, as a float.", x, y),
		function("sqrt", "Returns the square root of x.", x),
		function("exp", "Returns e to the power x.", x),
		function("log", "Returns the logarithm of x.", x,
			script.Optional("base", starlark.Float(math.E), "The base of the logarithm.")),
		function("gamma", "Returns the gamma function of x.", x),
		function("hypot", "Returns the distance from the origin to the point (x, y).", x, y),
		function("degrees", "Converts radians to degrees.", angle),
		function("radians", "Converts degrees to radians.", script.Required("x", "An angle in degrees.")),
		function("sin", "Returns the sine of x.", angle),
		function("cos", "Returns the cosine of x.", angle),
		function("tan", "Returns the tangent of x.", angle),
		function("asin", "Returns the angle, in radians, whose sine is x.", x),
		function("acos", "Returns the angle, in radians, whose cosine is x.", x),
		function("atan", "Returns the angle, in radians, whose tangent is x.", x),
		function("atan2", "Returns the angle of the point (x, y), from -pi to pi.", y, x),
		function("sinh", "Returns the hyperbolic sine of x.", x),
		function("cosh", "Returns the hyperbolic cosine of x.", x),
		function("tanh", "Returns the hyperbolic tangent of x.", x),
		function("asinh", "Returns the number whose hyperbolic sine is x.", x),
		function("acosh", "Returns the number whose hyperbolic cosine is x.", x),
		function("atanh", "Returns the number whose hyperbolic tangent is x.", x),
	).With("e", starlark.Float(math.E)).With("pi", starlark.Float(math.Pi)).With("inf", starlark.Float(math.Inf(1)))
}

// function wraps a function of Starlark's own math module. It fails where that one would
// return NaN, which would then pass through every comparison unnoticed.
func function(name, doc string, params ...script.Param) *script.Builtin {
	builtin := starmath.Module.Members[name].(*starlark.Builtin)
	return script.Func("math."+name, doc, func(t *script.Thread, args *script.Args) (starlark.Value, error) {
		numbers := make(starlark.Tuple, len(params))
		for i, p := range params {
			numbers[i] = args.Value(p.Name)
			if _, ok := starlark.AsFloat(numbers[i]); !ok {
				args.Want(p.Name, "int or float")
				return nil, args.Err()
			}
		}
		result, err := builtin.CallInternal(&t.Starlark, numbers, nil)
		if f, ok := result.(starlark.Float); err != nil || ok && math.IsNaN(float64(f)) {
			args.Errorf("not defined for %s", numbers)
		}
		return result, nil
	}, params...)
}
