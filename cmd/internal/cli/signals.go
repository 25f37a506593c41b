package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/starflow-lang/starflow/internal/process"
)

// CountSignals calls handle each time that one of the signals arrives, with the
// count so far. A hangup counts too, since commands would outlive the process,
// but only as the first.
func CountSignals(handle func(count int), signals ...os.Signal) {
	// A parent such as timeout signals both the process and its group, which counts once.
	const echo = 100 * time.Millisecond

	if !signal.Ignored(syscall.SIGHUP) { // It is ignored under nohup.
		signals = append(signals, syscall.SIGHUP)
	}
	arrived := make(chan os.Signal, 4)
	signal.Notify(arrived, signals...)
	go func() {
		count := 0
		var last time.Time
		for received := range arrived {
			if count > 0 && (received == syscall.SIGHUP || time.Since(last) < echo) {
				continue
			}
			count++
			last = time.Now()
			handle(count)
		}
	}()
}

// Interrupts handles Ctrl-C and SIGTERM for a command that executes runs. The
// first signal cancels ctx. The second closes hurry, so that slow commands are
// killed. The third ends the process.
func (c *Console) Interrupts() (ctx context.Context, hurry <-chan struct{}) {
	ctx, cancel := context.WithCancel(context.Background())
	second := make(chan struct{})
	CountSignals(func(count int) {
		c.Interrupted(count)
		switch count {
		case 1:
			cancel()
		case 2:
			close(second)
		}
	}, os.Interrupt, syscall.SIGTERM)
	return ctx, second
}

// Interrupted says what a run's first or second signal does, and what the next
// one would do. On the third, it ends the process.
func (c *Console) Interrupted(count int) {
	switch count {
	case 1:
		c.announce("Cancelling. Ctrl-C again kills commands that are slow to exit; undoing and cleanup still run.")
	case 2:
		c.announce("Killing slow commands. Ctrl-C again abandons undoing and cleanup, and exits.")
	default:
		c.abandon("Abandoned undoing and cleanup, and killed their commands.")
	}
}

// StopOnSignal handles Ctrl-C and SIGTERM for a command that has no cleanup of
// its own to finish. The first signal cancels the context, and the second ends
// the process. Each says its message, unless that is empty.
func (c *Console) StopOnSignal(first, second string) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	CountSignals(func(count int) {
		if count > 1 {
			c.abandon(second)
		}
		c.announce(first)
		cancel()
	}, os.Interrupt, syscall.SIGTERM)
	return ctx
}

// UntilSignal is [Console.StopOnSignal] for a command that says nothing.
func UntilSignal() context.Context {
	return new(Console).StopOnSignal("", "")
}

// abandon kills all commands, says message and ends the process.
func (c *Console) abandon(message string) {
	process.KillAll()
	briefly(c.open().End)
	c.announce(message)
	os.Exit(int(ExitCancelled))
}

// announce says a message about a signal, unless the run has already ended.
func (c *Console) announce(message string) {
	if message != "" && !c.ended.Load() {
		briefly(func() { c.Say(message) })
	}
}

// briefly waits only a moment for write, so that a signal still has its effect
// when nobody reads the output.
func briefly(write func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		write()
	}()
	select {
	case <-done:
	case <-time.After(50 * time.Millisecond):
	}
}
