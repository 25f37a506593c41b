// Package cli holds what the Starflow commands share: flags, signals, the
// printing of results, and exit codes.
package cli

import (
	"fmt"

	"github.com/starflow-lang/starflow"
)

// Exit is an error that only sets the exit code, for a command that has already
// shown what went wrong. Any other error is printed, and exits with ExitUsage.
type Exit int

// The exit codes other than 0.
const (
	ExitFailed    Exit = 1
	ExitUsage     Exit = 2 // A script that does not load exits with this too.
	ExitWaiting   Exit = 3
	ExitCancelled Exit = 130
	ExitUnread    Exit = 141 // Stdout's reader left. A shell shows the same code for SIGPIPE.
)

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// ExitFor returns nil for a run that completed, and otherwise its [Exit].
// A run that has spent its budget waits too, but has not done what was asked.
func ExitFor(status starflow.Status, atLimit bool) error {
	if atLimit && status == starflow.Waiting {
		return ExitFailed
	}
	switch status {
	case starflow.Completed:
		return nil
	case starflow.Waiting:
		return ExitWaiting
	case starflow.Cancelled:
		return ExitCancelled
	}
	return ExitFailed
}
