// Package cli holds what the Starflow commands share: flags, signals, the
// printing of results, and exit codes.
package cli

import (
	"fmt"

	"github.com/starflow-lang/starflow"
)

// Exit is the error of a command that has said all that it has to say, and only
// needs its exit code. Any other error of a command is printed, and exits with ExitUsage.
type Exit int

// The exit codes other than 0.
const (
	ExitFailed    Exit = 1
	ExitUsage     Exit = 2 // also for a script that does not load
	ExitWaiting   Exit = 3
	ExitCancelled Exit = 130
	ExitUnread    Exit = 141 // stdout's reader left; what a shell shows for SIGPIPE
)

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// ExitFor returns nil for a run that completed, and otherwise its [Exit].
func ExitFor(status starflow.Status) error {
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
