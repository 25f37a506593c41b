package tty

import (
	"context"
	"os"
	"strings"
)

// CanAsk reports whether a person would see a question on stderr, and could answer on stdin.
func CanAsk() bool {
	return IsTerminal(os.Stdin) && IsTerminal(os.Stderr) && !inBackground(os.Stdin)
}

// ReadLine returns the next line typed at a terminal, without the blanks around it.
func ReadLine(ctx context.Context, terminal *os.File) (string, error) {
	var line []byte
	chunk := make([]byte, 4096)
	for !strings.HasSuffix(string(line), "\n") {
		if err := awaitInput(ctx, terminal); err != nil {
			return "", err
		}
		n, err := terminal.Read(chunk)
		if err != nil {
			return "", err
		}
		line = append(line, chunk[:n]...)
	}
	return strings.TrimSpace(string(line)), nil
}
