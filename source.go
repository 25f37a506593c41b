package starflow

import (
	"bytes"

	"github.com/starflow-lang/starflow/internal/lang/format"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Format returns a Starlark script in the standard layout. It returns an error
// rather than anything with another meaning or other comments.
func Format(name string, src []byte) ([]byte, error) { return format.Source(name, src) }

// FormatFile applies [Format] to a file, which it replaces atomically if that
// changes anything.
func FormatFile(path string) (changed bool, err error) {
	files := effect.AllFiles()
	src, err := files.ReadFile(path, Limits{}.OrDefaults().SourceSize)
	if err != nil {
		return false, err
	}
	formatted, err := Format(path, src)
	if err != nil || bytes.Equal(src, formatted) {
		return false, err
	}
	return true, files.Write(path, formatted)
}

// ConvertYAML returns the Starlark that [Compile] runs for a YAML workflow. It runs
// nothing. Its error is as Compile's. Of the options, [Func] names the tools that
// there are, [WithLimits] bounds src, and a grant of files lets it find out
// which extension an include has left off.
func ConvertYAML[Text string | []byte](name string, src Text, options ...Option) (string, error) {
	c := newConfig(options)
	if c.err != nil {
		return "", c.err
	}
	if err := script.CheckSourceSize(name, len(src), c.limits.OrDefaults().SourceSize); err != nil {
		return "", err
	}
	dialect := script.Config{Limits: c.limits, Predeclared: c.predeclared(), ReadFile: c.grants.Files.ReadFile}
	translation, err := dialect.Translate(name, []byte(src))
	if err != nil {
		return "", err
	}
	return translation.Starlark, nil
}
