// Package repl is Starflow's interactive prompt, over any reader and writer. At
// the process's own terminal it has line editing, history and completion.
//
// It takes the options of [starflow.Compile], so a host opens it over its own
// functions, and it reaches only what the host grants.
package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/starflow-lang/starflow"
)

// Config says where a prompt reads and writes. Only In and Out are needed.
type Config struct {
	In io.Reader
	// Out gets values, and what scripts print unless an option says otherwise.
	Out io.Writer
	// Err gets errors, notes and log lines. The default is Out.
	Err io.Writer

	// Interactive says that a person types In although it is no terminal: there
	// are prompts, and an empty line ends a block.
	Interactive bool
	// Load is a file to load first, or "".
	Load string
	// History is the file that keeps what a person enters, or "".
	History string
	// Interrupts carries Ctrl-C, as from [os/signal.Notify]. One cancels the
	// running entry, and a second kills the commands that are slow to exit.
	Interrupts <-chan os.Signal
	// Interrupted, if it is set, is called from another goroutine when an entry
	// does not end promptly after a Ctrl-C, with the count of them so far. The
	// host can then say what the next one does, or end the process.
	Interrupted func(count int)
	// Pause, if it is set, is called before a question is asked amid a run, for
	// a host that draws progress on the same terminal.
	Pause func() (resume func())
}

// ErrFailed is the error of input that no person typed, and in which an entry
// raised an error or was cancelled. That has been shown already.
var ErrFailed = errors.New("an entry failed")

var errQuit = errors.New("quit")

type repl struct {
	Config
	session  *starflow.Session
	input    input
	terminal *terminal // nil without line editing
	history  history
	entry    entry
	failed   bool
}

// Run reads and runs entries until In ends, :quit is entered or ctx ends. In the
// last case, a read of In may still be under way.
func Run(ctx context.Context, config Config, options ...starflow.Option) error {
	r := &repl{Config: config, history: history{path: config.History}}
	if r.Err == nil {
		r.Err = r.Out
	}
	var err error
	r.session, err = starflow.NewSession(slices.Concat([]starflow.Option{
		starflow.Print(func(line string) { fmt.Fprintln(r.Out, line) }),
		starflow.Log(func(level, message string) { fmt.Fprintf(r.Err, "%s: %s\n", level, message) }),
	}, options)...)
	if err != nil {
		return err
	}
	defer r.session.Close()
	r.warn(r.history.load())
	r.open()
	if r.terminal != nil {
		defer r.terminal.close()
	}
	switch err := r.serve(ctx); {
	case !errors.Is(err, io.EOF) && !errors.Is(err, errQuit):
		return err
	case r.failed && !r.Interactive:
		return ErrFailed
	}
	return nil
}

func longestEntry() int { return starflow.Limits{}.OrDefaults().SourceSize }

// open chooses how to read.
func (r *repl) open() {
	r.Interactive = r.Interactive || isTerminal(r.In)
	if r.terminal = openTerminal(r.In, r.Out, r.complete); r.terminal != nil {
		r.input.source = r.terminal
		for _, entry := range r.history.entries {
			r.terminal.remember(entry)
		}
	} else if r.input.source = newStream(r.In, longestEntry()); r.Interactive {
		r.input.prompts = r.Err
	}
	if r.Interactive {
		fmt.Fprintln(r.Err, "Starflow. Try :help. Ctrl-D leaves.")
	}
}

func (r *repl) serve(ctx context.Context) error {
	if r.Load != "" {
		if err := r.attempt(ctx, func(ctx context.Context) (string, error) { return r.load(ctx, r.Load) }); err != nil {
			return err
		}
		if r.failed && !r.Interactive { // the rest was written for a file that loads
			return ErrFailed
		}
	}
	for {
		line, err := r.nextLine(ctx)
		switch {
		case errors.Is(err, errInterrupted):
			r.entry = entry{}
			r.input.discard()
			continue
		case errors.Is(err, io.EOF):
			if r.Interactive {
				fmt.Fprintln(r.Err)
			}
			if unfinished := len(r.entry.lines) > 0; unfinished {
				if failure := r.submit(ctx); failure != nil || r.terminal != nil {
					err = failure
				}
			}
		case err == nil:
			err = r.take(ctx, line)
		}
		if err != nil && !errors.Is(err, errInterrupted) {
			return err
		}
	}
}

// nextLine reads a line of an entry.
func (r *repl) nextLine(ctx context.Context) (line string, err error) {
	prompt := ">>> "
	if len(r.entry.lines) > 0 {
		prompt = "... "
	}
	if r.input.prompts == nil { // Ctrl-C is then a key, or has no line to cancel
		return r.input.line(ctx, prompt)
	}
	r.interruptibly(ctx, func(ctx context.Context) { line, err = r.input.line(ctx, prompt) })
	if errors.Is(err, errInterrupted) {
		fmt.Fprintln(r.Err)
	}
	return line, err
}

// take adds a line to the entry, and runs what is then whole.
func (r *repl) take(ctx context.Context, line string) error {
	number := r.input.number
	if r.entry.endsBefore(line) {
		if err := r.submit(ctx); err != nil {
			return err
		}
	}
	if len(r.entry.lines) == 0 {
		if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
			return nil
		} else if command := r.asCommand(trimmed); command != "" {
			r.remember(trimmed)
			return r.attempt(ctx, func(ctx context.Context) (string, error) { return r.command(ctx, command) })
		}
	}
	switch r.entry.add(line, number); {
	case r.entry.size > longestEntry():
		return fmt.Errorf("line %d: source size %w: an entry may hold %d bytes", r.entry.first, starflow.ErrLimit, longestEntry())
	case r.entry.unfinished():
		return nil
	case !r.entry.block || r.Interactive && isBlank(line) && !r.input.waiting():
		return r.submit(ctx)
	}
	return nil
}

func (r *repl) submit(ctx context.Context) error {
	text, first := r.entry.text(), r.entry.first
	r.entry = entry{}
	r.remember(text)
	return r.attempt(ctx, func(ctx context.Context) (string, error) { return r.session.Eval(ctx, text+"\n", first) })
}

// attempt runs an entry or a command, and shows what came of it. Its error is
// one that ends the prompt, or errInterrupted once the rest of a paste is dropped.
func (r *repl) attempt(ctx context.Context, run func(context.Context) (shown string, err error)) error {
	if r.session.Width = columns(r.Out); r.terminal != nil {
		r.terminal.release()
	}
	var shown string
	var err error
	interrupted := r.interruptibly(ctx, func(ctx context.Context) { shown, err = run(ctx) })
	if interrupted && r.Interactive {
		fmt.Fprintln(r.Err) // after the terminal's ^C
	}
	if shown != "" {
		if _, err := fmt.Fprintln(r.Out, strings.TrimSuffix(shown, "\n")); err != nil {
			return err
		}
	}
	switch {
	case errors.Is(err, errQuit):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.Canceled) && shown == "":
		fmt.Fprintln(r.Err, "cancelled")
	case err != nil && shown == "":
		fmt.Fprintln(r.Err, "error:", err)
	}
	if r.failed = r.failed || err != nil; interrupted && r.Interactive {
		r.input.discard()
		return errInterrupted
	}
	return nil
}

// interruptibly runs work with a context that Ctrl-C ends, and reports whether it did.
func (r *repl) interruptibly(ctx context.Context, work func(context.Context)) bool {
	if r.Interrupts == nil {
		work(ctx)
		return false
	}
	for len(r.Interrupts) > 0 { // meant for something that has ended
		<-r.Interrupts
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ended := make(chan struct{})
	count := make(chan int)
	go func() { count <- r.watchInterrupts(ended, cancel) }()
	work(ctx)
	close(ended)
	return <-count > 0
}

// watchInterrupts acts on each Ctrl-C until ended is closed, and returns their count.
func (r *repl) watchInterrupts(ended <-chan struct{}, cancel context.CancelCauseFunc) (count int) {
	const promptly = 200 * time.Millisecond
	var stillRunning <-chan time.Time
	for {
		select {
		case <-ended:
			return count
		case <-r.Interrupts:
			count++
			cancel(errInterrupted)
			if count > 1 {
				r.session.Hurry()
			}
			if stillRunning == nil {
				stillRunning = time.After(promptly)
			}
		case <-stillRunning:
			stillRunning = nil
			if r.Interrupted != nil {
				r.Interrupted(count)
			}
		}
	}
}

func (r *repl) remember(entry string) {
	if !r.history.remember(entry) || !r.Interactive {
		return
	}
	if r.terminal != nil {
		r.terminal.remember(entry)
	}
	r.warn(r.history.save(r.session.Mask(entry)))
}

// warn reports, once, that the history's file cannot be used.
func (r *repl) warn(err error) {
	if err != nil {
		r.history.path = ""
		fmt.Fprintln(r.Err, "warn: the history is not kept:", err)
	}
}
