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

// A repl is one open prompt.
type repl struct {
	Config
	session  *starflow.Session
	input    input
	terminal *terminal // It is nil without line editing.
	history  history
	entry    entry
	failed   bool // An entry has raised an error, or was cancelled.
}

// Run reads and runs entries until In ends, :quit is entered or ctx ends. In the
// last case, a read of In may still be under way.
func Run(ctx context.Context, config Config, options ...starflow.Option) error {
	r := &repl{Config: config, history: history{path: config.History}}
	if r.Err == nil {
		r.Err = r.Out
	}
	defaults := []starflow.Option{
		starflow.Print(func(line string) { fmt.Fprintln(r.Out, line) }),
		starflow.Log(func(level, message string) { fmt.Fprintf(r.Err, "%s: %s\n", level, message) }),
	}
	session, err := starflow.NewSession(slices.Concat(defaults, options)...)
	if err != nil {
		return err
	}
	defer session.Close()
	r.session = session
	r.checkHistory(r.history.load())
	r.openInput()
	if r.terminal != nil {
		defer r.terminal.close()
	}

	err = r.serve(ctx)
	if !errors.Is(err, io.EOF) && !errors.Is(err, errQuit) {
		return err
	}
	if r.failed && !r.Interactive {
		return ErrFailed
	}
	return nil
}

// maxEntrySize returns the most bytes that an entry may hold.
func maxEntrySize() int { return starflow.Limits{}.OrDefaults().SourceSize }

// openInput reads with line editing where that is possible, and otherwise line by line.
func (r *repl) openInput() {
	r.Interactive = r.Interactive || isTerminal(r.In)
	r.terminal = openTerminal(r.In, r.Out, r.complete)
	if r.terminal != nil {
		r.input.source = r.terminal
		for _, entry := range r.history.entries {
			r.terminal.remember(entry)
		}
	} else {
		r.input.source = newStream(r.In, maxEntrySize())
		if r.Interactive {
			r.input.prompts = r.Err
		}
	}
	if r.Interactive {
		fmt.Fprintln(r.Err, "Starflow. Try :help. Ctrl-D leaves.")
	}
}

// serve reads and runs entries. It always returns an error, which is io.EOF or errQuit for a normal end.
func (r *repl) serve(ctx context.Context) error {
	if r.Load != "" {
		err := r.execute(ctx, func(ctx context.Context) (string, error) { return r.load(ctx, r.Load) })
		if err != nil {
			return err
		}
		// Piped input was written for a file that loads.
		if r.failed && !r.Interactive {
			return ErrFailed
		}
	}
	for {
		line, err := r.nextLine(ctx)
		switch {
		case errors.Is(err, errInterrupted):
			r.entry = entry{}
			r.input.discard()
		case errors.Is(err, io.EOF):
			err = r.endOfInput(ctx)
		case err == nil:
			err = r.addLine(ctx, line)
		}
		if err != nil && !errors.Is(err, errInterrupted) {
			return err
		}
	}
}

// endOfInput runs the entry that is unfinished, if there is one. At a terminal,
// Ctrl-D then ends only that entry. Otherwise the result is io.EOF.
func (r *repl) endOfInput(ctx context.Context) error {
	if r.Interactive {
		fmt.Fprintln(r.Err)
	}
	if r.entry.isEmpty() {
		return io.EOF
	}
	err := r.submit(ctx)
	if err != nil || r.terminal != nil {
		return err
	}
	return io.EOF
}

// nextLine reads a line of an entry.
func (r *repl) nextLine(ctx context.Context) (line string, err error) {
	prompt := ">>> "
	if !r.entry.isEmpty() {
		prompt = "... "
	}
	// With line editing, Ctrl-C is a key. With piped input, there is no line to cancel.
	if r.input.prompts == nil {
		return r.input.line(ctx, prompt)
	}
	r.interruptibly(ctx, func(ctx context.Context) { line, err = r.input.line(ctx, prompt) })
	if errors.Is(err, errInterrupted) {
		fmt.Fprintln(r.Err)
	}
	return line, err
}

// addLine adds a line to the entry, and runs whatever is then complete.
func (r *repl) addLine(ctx context.Context, line string) error {
	number := r.input.number // Running the previous entry may read more lines.
	if r.entry.endsBefore(line) {
		if err := r.submit(ctx); err != nil {
			return err
		}
	}
	if r.entry.isEmpty() {
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || trimmed[0] == '#' {
			return nil
		}
		if command := r.asCommand(trimmed); command != "" {
			r.remember(trimmed)
			return r.execute(ctx, func(ctx context.Context) (string, error) { return r.command(ctx, command) })
		}
	}
	r.entry.add(line, number)
	switch {
	case r.entry.size > maxEntrySize():
		return fmt.Errorf("line %d: source size %w: an entry may hold %d bytes",
			r.entry.firstLine, starflow.ErrLimit, maxEntrySize())
	case r.entry.unfinished():
		return nil
	case !r.entry.isBlock:
		return r.submit(ctx)
	case r.Interactive && isBlank(line) && !r.input.waiting():
		// An empty line ends a block when it is typed, but not in the middle of a paste.
		return r.submit(ctx)
	}
	return nil
}

// submit runs the entry, and starts a new one.
func (r *repl) submit(ctx context.Context) error {
	text := r.entry.text()
	firstLine := r.entry.firstLine
	r.entry = entry{}
	r.remember(text)
	return r.execute(ctx, func(ctx context.Context) (string, error) {
		return r.session.Eval(ctx, text+"\n", firstLine)
	})
}

// execute runs an entry or a command, and shows its value or its error. It returns
// an error that ends the prompt, or errInterrupted after it has dropped the rest of a paste.
func (r *repl) execute(ctx context.Context, run func(context.Context) (shown string, err error)) error {
	r.session.Width = columns(r.Out)
	if r.terminal != nil {
		r.terminal.release()
	}
	var shown string
	var err error
	interrupted := r.interruptibly(ctx, func(ctx context.Context) { shown, err = run(ctx) })
	if interrupted && r.Interactive {
		fmt.Fprintln(r.Err) // This ends the line on which the terminal echoed ^C.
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
	if err != nil {
		r.failed = true
	}
	if interrupted && r.Interactive {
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
	// These were meant for something that has ended.
	for len(r.Interrupts) > 0 {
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

// remember adds an entry to the history. Only what a person entered is saved.
func (r *repl) remember(entry string) {
	if !r.history.remember(entry) || !r.Interactive {
		return
	}
	if r.terminal != nil {
		r.terminal.remember(entry)
	}
	r.checkHistory(r.history.save(r.session.Mask(entry)))
}

// checkHistory stops using the history's file after an error, and says so.
func (r *repl) checkHistory(err error) {
	if err != nil {
		r.history.path = ""
		fmt.Fprintln(r.Err, "warn: the history is not kept:", err)
	}
}
