package starflow

import (
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/yamlflow"
)

// ConvertYAML returns the Starlark that [Compile] runs for a YAML workflow. It
// reads no other file and runs nothing. Its error is as Compile's. Of the
// options, [Func] names the tools that there are, and [WithLimits] bounds src.
func ConvertYAML[Text string | []byte](name string, src Text, options ...Option) (string, error) {
	c := newConfig(options)
	if c.err != nil {
		return "", c.err
	}
	if err := script.CheckSourceSize(name, len(src), c.limits.OrDefaults().SourceSize); err != nil {
		return "", err
	}
	translation, err := yamlflow.Translate(name, []byte(src), c.predeclared())
	if err != nil {
		return "", err
	}
	return translation.Starlark, nil
}
