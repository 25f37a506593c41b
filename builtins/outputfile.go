package builtins

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// filePath is a template for a path, which data cannot move out of the folder
// that its literal part names.
type filePath struct{ *expr.Template }

func filePathArg(args *script.Args, param string) (path filePath, ok bool) {
	if !args.Has(param) {
		return filePath{}, false
	}
	template, err := expr.ParseTemplate(args.String(param))
	args.Reject(param, err)
	return filePath{template}, err == nil
}

func (p filePath) Traits() engine.Traits {
	return engine.Traits{Kind: engine.CodeFile, Label: p.Source(), Refs: p.Refs()}
}

// outputFile writes a task's output.
type outputFile struct{ filePath }

func outputFileArg(args *script.Args) engine.Code {
	if path, ok := filePathArg(args, "output_file"); ok {
		return outputFile{path}
	}
	return nil
}

func (o outputFile) run(r *runner, c *engine.Call, _ *engine.Outcome) error {
	if err := r.env.Files.CheckWritable("output_file"); err != nil {
		return err
	}
	folder, rest, err := o.RenderPath(c)
	if err != nil {
		return fmt.Errorf("output_file: %w", err)
	}
	var data []byte
	switch output := c.Subject.(type) {
	case starlark.String:
		data = []byte(output)
	case starlark.Bytes:
		data = []byte(output)
	default:
		if data, err = value.AppendJSON(nil, output); err != nil {
			return fmt.Errorf("output_file: %w", err)
		}
	}
	if err = r.env.Begin(effect.Write, "output_file"); err == nil {
		r.thread.Blocking(func() { err = r.env.Files.WriteWithin(folder, rest, data) })
	}
	return err
}
