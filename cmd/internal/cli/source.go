package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/starflow-lang/starflow"
)

// ReadScript reads a script, or enough of it for Compile to refuse it as too large.
func ReadScript(path string) ([]byte, error) { return readScript(path, defaultSourceSize()) }

func readScript(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the script: %w", err)
	}
	defer file.Close()
	return readUpTo(file, limit)
}

// ReadSource is [ReadScript] for an open file.
func ReadSource(file io.Reader) ([]byte, error) { return readUpTo(file, defaultSourceSize()) }

func readUpTo(file io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(file, int64(limit)+1))
}

// ReadScript is the function [ReadScript] with the source size that a allows.
func (a *Access) ReadScript(path string) ([]byte, error) {
	return readScript(path, cmp.Or(a.Limits.SourceSize, defaultSourceSize()))
}

func defaultSourceSize() int { return starflow.Limits{}.OrDefaults().SourceSize }
