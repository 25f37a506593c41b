package builtins

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A filePath is a template for a path, which data cannot move out of the folder
// that its literal part names.
type filePath struct{ *expr.Template }

func filePathArg(args *script.Args, param string) (path filePath, ok bool) {
	if !args.Has(param) {
		return filePath{}, false
	}
	source, err := plainPath(args.String(param))
	if err != nil {
		args.Reject(param, err)
		return filePath{}, false
	}
	template, err := expr.ParseTemplate(source)
	args.Reject(param, err)
	return filePath{template}, err == nil
}

// plainPath drops the newline that a YAML block or a command leaves at the end
// of a path. Any other control character is an error.
func plainPath(path string) (string, error) {
	if line, ok := strings.CutSuffix(path, "\n"); ok {
		path = strings.TrimSuffix(line, "\r")
	}
	if strings.ContainsFunc(path, unicode.IsControl) {
		return "", fmt.Errorf("the path %.200q holds a control character", path)
	}
	return path, nil
}

// render returns the folder that the template's literal part names, and the rest of the path.
func (p filePath) render(c *engine.Call) (folder, rest string, err error) {
	folder, rest, err = p.RenderPath(c)
	if err != nil {
		return "", "", err
	}
	rest, err = plainPath(rest)
	if err != nil {
		return "", "", err
	}
	if _, name := filepath.Split(rest); name == "" || name == "." || name == ".." {
		return "", "", fmt.Errorf("the path %.200q does not name a file", rest)
	}
	return folder, rest, nil
}

func (p filePath) Traits() engine.Traits {
	return engine.Traits{Kind: engine.CodeFile, Label: p.Source(), Refs: p.Refs()}
}

// An outputFile writes a task's output, and gives the path that it wrote.
type outputFile struct{ filePath }

func outputFileArg(args *script.Args) engine.Code {
	if path, ok := filePathArg(args, "output_file"); ok {
		return outputFile{path}
	}
	return nil
}

func (o outputFile) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	if err := r.env.Files.CheckWritable("output_file"); err != nil {
		return err
	}
	folder, rest, err := o.render(c)
	if err != nil {
		return fmt.Errorf("output_file: %w", err)
	}
	data, err := fileContents(c.Subject)
	if err != nil {
		return fmt.Errorf("output_file: %w", err)
	}
	path := filepath.Join(folder, rest)
	if err := r.env.Begin(effect.Write, "output_file", path); err != nil {
		return err
	}
	r.thread.Blocking(func() { err = r.env.Files.WriteWithin(folder, rest, data) })
	outcome.Value = starlark.String(filepath.ToSlash(path))
	return err
}

// fileContents returns text and bytes as they are, and any other output as JSON.
func fileContents(output starlark.Value) ([]byte, error) {
	switch output := output.(type) {
	case starlark.String:
		return []byte(output), nil
	case starlark.Bytes:
		return []byte(output), nil
	}
	return value.AppendJSON(nil, output)
}
