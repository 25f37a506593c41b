package help

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/lang/layout"
	"github.com/starflow-lang/starflow/lang/script"
)

//go:generate go test -run TestReferenceIsCurrent -update

// Reference returns the manual's page on globals and on [builtins.Types], in Markdown.
func Reference(globals starlark.StringDict) string {
	var functions, modules, values, own section
	var constants []string
	for _, name := range globals.Keys() {
		switch v := globals[name].(type) {
		case *script.Builtin:
			functions.link(name, name)
			functions.function("###", v)
		case *script.Module:
			modules.link(name, name)
			modules.printf("### %s\n\n%s\n\n", name, v.Doc())
			for _, f := range functionsOf(v) {
				modules.function("####", f)
			}
		default:
			constants = append(constants, fmt.Sprintf("`%s` is %s.", name, v))
		}
	}
	for _, t := range builtins.Types() {
		values.link(t.Name, "the-"+t.Name+"-value")
		values.printf("### The %s value\n\n%s\n\n", t.Name, t.Doc)
		values.table("Field", t.Fields)
		for _, method := range t.Methods {
			values.function("####", method)
		}
	}
	own.table("Function", universe())
	return fmt.Sprintf(`<!-- Written by "go generate ./internal/help" from the descriptions beside the code. -->

# Reference

All that a script has without `+"`load`"+`. In the [REPL](repl.md), `+"`help(loop)`"+` shows the same text.
Parameters after a `+"`*`"+` are given by name. A duration is seconds, or text such as `+"`\"1m30s\"`"+`. %s

| Kind | Names |
|---|---|
| [Functions](#functions) | %s |
| [Modules](#modules) | %s |
| [Values](#values) | %s |

## Functions

%s## Modules

%s## Values

%s## Starlark's own functions

The [language specification](%s) has the details, and the methods of strings, lists, dicts and sets.

%s`,
		strings.Join(constants, " "),
		strings.Join(functions.links, ", "),
		strings.Join(modules.links, ", "),
		strings.Join(values.links, ", "),
		&functions, &modules, &values, starlarkSpec, strings.TrimSuffix(own.String(), "\n"))
}

// A section is a part of the reference, with links to what it holds.
type section struct {
	strings.Builder
	links []string
}

func (s *section) printf(format string, args ...any) { fmt.Fprintf(s, format, args...) }

func (s *section) link(name, anchor string) {
	s.links = append(s.links, fmt.Sprintf("[`%s`](#%s)", name, anchor))
}

func (s *section) function(level string, f *script.Builtin) {
	const columns = 100
	p := pageOf(f)
	s.printf("%s %s\n\n```starlark\n", level, f.Name())
	layout.Fill(&s.Builder, "", "    ", " ", p.heading, columns)
	s.printf("```\n\n%s\n\n", p.doc)
	s.table("Parameter", p.entries)
}

func (s *section) table(heading string, entries []script.Param) {
	if len(entries) == 0 {
		return
	}
	s.printf("| %s | Meaning |\n|---|---|\n", heading)
	for _, entry := range entries {
		s.printf("| `%s` | %s |\n", entry.Name, strings.ReplaceAll(entry.Help, "|", `\|`))
	}
	s.printf("\n")
}
