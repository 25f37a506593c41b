// Package stdlib lists the standard library: the modules and functions that a
// script has without load. Each module is a package below this one, and reaches
// the world only through package effect.
package stdlib

import (
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/base64"
	"github.com/starflow-lang/starflow/internal/stdlib/csv"
	"github.com/starflow-lang/starflow/internal/stdlib/env"
	"github.com/starflow-lang/starflow/internal/stdlib/fs"
	"github.com/starflow-lang/starflow/internal/stdlib/hash"
	"github.com/starflow-lang/starflow/internal/stdlib/http"
	"github.com/starflow-lang/starflow/internal/stdlib/json"
	"github.com/starflow-lang/starflow/internal/stdlib/log"
	"github.com/starflow-lang/starflow/internal/stdlib/math"
	"github.com/starflow-lang/starflow/internal/stdlib/re"
	"github.com/starflow-lang/starflow/internal/stdlib/shell"
	"github.com/starflow-lang/starflow/internal/stdlib/table"
	"github.com/starflow-lang/starflow/internal/stdlib/time"
	"github.com/starflow-lang/starflow/internal/stdlib/yaml"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// Globals returns a new table of the standard library. Its values are
// immutable, and may be shared by any number of programs.
func Globals() starlark.StringDict {
	return starlark.StringDict{
		"base64": base64.Module(),
		"csv":    csv.Module(),
		"env":    env.Module(),
		"fs":     fs.Module(),
		"hash":   hash.Module(),
		"http":   http.Module(),
		"json":   json.Module(),
		"log":    log.Module(),
		"math":   math.Module(),
		"re":     re.Module(),
		"round":  math.Round(),
		"secret": env.Secret(),
		"sh":     shell.Module(),
		"struct": structFunc(),
		"sum":    math.Sum(),
		"table":  table.Module(),
		"time":   time.Module(),
		"yaml":   yaml.Module(),
	}
}

func structFunc() *script.Builtin {
	return script.Func("struct", "Returns a record whose fields are read with a dot, and cannot be set.",
		func(_ *script.Thread, args *script.Args) (starlark.Value, error) {
			fields := make([]value.Entry, len(args.Keywords))
			seen := make(map[string]bool, len(fields))
			for i, keyword := range args.Keywords {
				name := string(keyword[0].(starlark.String))
				if seen[name] {
					args.Errorf("got multiple values for field %s", name)
				}
				fields[i] = value.Entry{Key: name, Value: keyword[1]}
				seen[name] = true
			}
			return value.NewStruct(fields...), nil
		},
		script.Required("**fields", "The fields, by name."))
}
