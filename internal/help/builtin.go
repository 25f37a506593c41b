package help

import (
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/lang/script"
)

// Func returns the builtin help, which prints, fitted to the columns that width gives.
func Func(width func() int) *script.Builtin {
	return script.Func("help",
		"Explains a function, a module or a value. Only the REPL has it.",
		func(t *script.Thread, args *script.Args) (starlark.Value, error) {
			var text string
			switch about := args.Value("about").(type) {
			case starlark.String:
				found, err := topic(string(about))
				if err != nil {
					return nil, err
				}
				text = found.text(width())
			default:
				if args.Has("about") {
					text = pageOf(about).text(width())
				} else {
					text = index(t.Instance().Predeclared()).text(width())
				}
			}
			t.Starlark.Print(&t.Starlark, text)
			return starlark.None, nil
		},
		script.Omittable("about", "What to explain, or its name. Without it, `help` lists what there is."),
	)
}

// Members lists the fields and methods of the type of that name.
func Members(typeName string) (names []string) {
	for _, t := range builtins.Types() {
		if t.Name != typeName || t.IsDict {
			continue
		}
		for _, field := range t.Fields {
			names = append(names, field.Name)
		}
		for _, method := range t.Methods {
			names = append(names, shortName(method))
		}
	}
	return names
}
