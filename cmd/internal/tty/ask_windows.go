package tty

import (
	"context"
	"os"
)

// awaitInput need not wait: Ctrl-C ends a read of the console.
func awaitInput(ctx context.Context, _ *os.File) error { return ctx.Err() }
