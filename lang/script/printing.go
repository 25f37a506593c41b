package script

import (
	"fmt"
	"maps"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// Starlark turns a value into text by a recursion without a bound, so a long
// chain of containers would kill the process. This file checks the value first.

// printGuards holds what replaces Starlark's builtins, and what guardFormatting uses.
var printGuards = sync.OnceValue(func() starlark.StringDict {
	guards := starlark.StringDict{formatterName: formatter{}}
	for _, name := range []string{"str", "repr", "print"} {
		guards[name] = withArgumentCheck(starlark.Universe[name].(*starlark.Builtin))
	}
	return guards
})

// withArgumentCheck returns a builtin that calls builtin once all its arguments prove printable.
func withArgumentCheck(builtin *starlark.Builtin) *starlark.Builtin {
	return starlark.NewBuiltin(builtin.Name(), func(
		thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
	) (starlark.Value, error) {
		if err := checkPrintable(args, kwargs); err != nil {
			return nil, fmt.Errorf("%s: %w", builtin.Name(), err)
		}
		return builtin.CallInternal(thread, args, kwargs)
	})
}

func checkPrintable(args starlark.Tuple, kwargs []starlark.Tuple) error {
	for _, arg := range args {
		if err := value.CheckPrintable(arg); err != nil {
			return err
		}
	}
	for _, keyword := range kwargs {
		if err := value.CheckPrintable(keyword[1]); err != nil {
			return err
		}
	}
	return nil
}

// withPrintGuards returns a new table of the guards and the given names.
func withPrintGuards(predeclared starlark.StringDict) starlark.StringDict {
	names := make(starlark.StringDict, len(printGuards())+len(predeclared))
	maps.Copy(names, printGuards())
	maps.Copy(names, predeclared)
	return names
}
