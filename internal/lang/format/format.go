// Package format lays out Starlark source in one style, and proves that doing
// so has changed neither its meaning nor its comments.
package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/bazelbuild/buildtools/build"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/internal/lang/yamlflow"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
)

// Source returns src formatted, with LF line ends and no byte-order mark.
func Source(name string, src []byte) ([]byte, error) {
	if yamlflow.IsYAML(name) {
		return nil, fmt.Errorf("%s is YAML, and only Starlark is formatted", name)
	}
	if _, err := script.NewInstance(script.Config{}).Parse(name, src); err != nil {
		return nil, err
	}
	src = bytes.TrimPrefix(src, []byte("\uFEFF"))
	src = bytes.ReplaceAll(src, []byte("\r\n"), []byte("\n"))
	src = bytes.ReplaceAll(src, []byte("\r"), []byte("\n"))
	before, err := script.Dialect().Parse(name, src, syntax.RetainComments)
	if err != nil {
		return nil, err
	}
	disguised, reveal := disguise(before, src)
	file, err := build.ParseDefault(name, disguised)
	if err != nil {
		pos := diag.Pos{File: name, Line: 1}
		if parseError, ok := errors.AsType[build.ParseError](err); ok {
			pos.Line = parseError.Pos.Line
			err = errors.New(parseError.Message)
		}
		return nil, diag.Errorf(pos, "the formatter cannot read this, although it is valid: %w", err)
	}
	formatted := []byte(reveal.Replace(string(build.FormatWithoutRewriting(file))))
	if err := verify(before, formatted); err != nil {
		return nil, err
	}
	return formatted, nil
}

// verify returns an error unless formatted has the tree and the comments of before.
func verify(before *syntax.File, formatted []byte) error {
	pos := diag.Pos{File: before.Path, Line: 1}
	after, err := script.Dialect().Parse(before.Path, formatted, syntax.RetainComments)
	if err != nil {
		return diag.Errorf(pos, "formatting would break the file, so it is left as it is")
	}
	for i, statement := range before.Stmts {
		if len(before.Stmts) != len(after.Stmts) || !sameTree(statement, after.Stmts[i]) {
			return diag.Errorf(diag.At(syntax.Start(statement)),
				"formatting would change what this means, so the file is left as it is")
		}
	}
	if len(after.Stmts) != len(before.Stmts) || !slices.Equal(comments(before), comments(after)) {
		return diag.Errorf(pos, "formatting would lose or change a comment, so the file is left as it is")
	}
	return nil
}
