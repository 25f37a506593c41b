// Package yamlflow translates PraisonAI's workflow YAML into Starlark.
//
// The translation only arranges calls. Which options exist, and what they mean
// and accept, is left to the builtins that it calls.
package yamlflow

import (
	"errors"
	"path"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/diag"
)

// IsYAML reports whether a file of this name holds YAML.
func IsYAML(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".yaml" || extension == ".yml"
}

// A Translation is the Starlark for one YAML file. It declares the workflow as main.
type Translation struct {
	Starlark string

	name  string
	lines []string // of the YAML
	marks []mark
}

// A Host is what a translation depends on, apart from the file's text.
type Host struct {
	// Predeclared holds the names that the script will see.
	Predeclared starlark.StringDict
	// ReadFile reads what a load in the file would.
	ReadFile func(loaded string) ([]byte, error)
	// ToolsOptional makes a missing tool a warning. It is for when no real model is asked.
	ToolsOptional bool
}

// Translate translates the YAML file of the given name. The error is a [diag.List].
func Translate(name string, text []byte, host Host) (*Translation, error) {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		text = decoded
	}
	source := strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")
	result := &Translation{name: name, lines: strings.Split(source, "\n")}
	t := newTranslator(name, host)
	if root, err := yamlvalue.Read(source); err == nil {
		t.file(root)
	} else if fault, ok := errors.AsType[*yamlvalue.Error](err); ok {
		t.errorf(&node{Line: fault.Line, Col: fault.Col}, "invalid YAML: %s", fault.Message)
	}
	if t.faults != nil {
		slices.SortStableFunc(t.faults, func(a, b *diag.Error) int { return a.Pos.Line - b.Pos.Line })
		for _, fault := range t.faults {
			result.Annotate(fault)
		}
		return nil, t.faults
	}
	p := newPrinter(len(source))
	p.file(t.heading, t.statements)
	result.Starlark = p.text.String()
	result.marks = p.marks
	return result, nil
}
