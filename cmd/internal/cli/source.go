package cli

import (
	"fmt"
	"io"
	"os"
)

// ReadScript reads a script, or just enough of it for Compile to refuse it as too large.
func (a *Access) ReadScript(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the script: %w", err)
	}
	defer file.Close()
	return a.ReadSource(file)
}

// ReadSource is like [Access.ReadScript], for a file that is already open.
func (a *Access) ReadSource(file io.Reader) ([]byte, error) {
	limit := a.Limits.OrDefaults().SourceSize
	return io.ReadAll(io.LimitReader(file, int64(limit)+1))
}
