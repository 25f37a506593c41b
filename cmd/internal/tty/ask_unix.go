//go:build unix

package tty

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// awaitInput returns once a line has been typed, so that no read outlives ctx.
func awaitInput(ctx context.Context, terminal *os.File) error {
	const pollMilliseconds = 50
	input := []unix.PollFd{{Fd: int32(terminal.Fd()), Events: unix.POLLIN}}
	for ctx.Err() == nil {
		ready, err := unix.Poll(input, pollMilliseconds)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if ready > 0 {
			return nil
		}
	}
	return ctx.Err()
}
