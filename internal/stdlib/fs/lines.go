package fs

import (
	"errors"
	"io"
	"strings"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Lines returns the lines of a file that are not blank, without the blanks around them.
func Lines(files *effect.Files, path string) engine.Stream { return lineStream(files, path, nil) }

func lineStream(files *effect.Files, path string, enc encoding.Encoding) *textfile.Stream {
	const kind = "fs.lines"
	parse := func(r io.Reader) (textfile.Items, error) {
		lines := textfile.NewLines(r, enc, path, kind)
		return func() (starlark.Value, error) { return nextFilled(lines) }, nil
	}
	return &textfile.Stream{Files: files, Path: path, Kind: kind, Options: textfile.EncodingOption(enc), Parse: parse}
}

// nextFilled returns the next line that is not blank, trimmed, or nil after the last.
func nextFilled(lines *textfile.Lines) (starlark.Value, error) {
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		line = strings.TrimSpace(line)
		if line != "" {
			return starlark.String(line), nil
		}
	}
}
