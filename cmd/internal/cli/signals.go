package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Interrupts turns Ctrl-C and SIGTERM into a context. The first cancels it. The
// second closes hurry, so that slow commands are killed, and then ends the process.
// A hangup cancels it too, since commands would outlive the process, but never hurries.
func Interrupts() (ctx context.Context, hurry <-chan struct{}) {
	const (
		echo      = 100 * time.Millisecond // a parent such as timeout signals both the process and its group
		lastWords = 500 * time.Millisecond
	)
	ctx, cancel := context.WithCancel(context.Background())
	second := make(chan struct{})
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	hangups := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(hangups, syscall.SIGHUP)
	}
	go func() {
		select {
		case <-signals:
		case <-hangups:
		}
		cancel()
		for first := time.Now(); time.Since(first) < echo; {
			<-signals
		}
		close(second)
		time.Sleep(lastWords)
		os.Exit(int(ExitCancelled))
	}()
	return ctx, second
}
