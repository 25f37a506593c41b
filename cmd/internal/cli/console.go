package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/progress"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// Console shows a run. Stdout carries only what the script prints and the
// workflow's output, or with JSON only the result; all else goes to stderr.
type Console struct {
	JSON  bool
	Quiet bool

	ended   atomic.Bool // The outcome has been shown.
	printed bool
	broken  error              // the first failed write to stdout
	cancel  context.CancelFunc // see [Console.UntilUnread]

	opening    sync.Once
	view       *progress.View
	toTerminal bool // stdout is a terminal
	toPipe     bool // stdout is a pipe, which may end at the terminal
	apart      bool // stdout is a file, and progress is at a terminal
}

func (c *Console) open() *progress.View {
	c.opening.Do(func() {
		screen := tty.NewScreen(os.Stderr)
		c.view, c.toTerminal = progress.New(screen), tty.IsTerminal(os.Stdout)
		if info, err := os.Stdout.Stat(); err == nil && !c.toTerminal {
			c.toPipe = info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
			c.apart = screen.Size != nil && !c.toPipe
		}
	})
	return c.view
}

// UntilUnread returns a context that ends when a write finds that stdout's reader
// has left, as head does. That, or the same on stderr, would otherwise kill the
// process, with no cleanup and with its commands left running.
func (c *Console) UntilUnread(ctx context.Context) context.Context {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // commands would inherit an Ignore
	ctx, c.cancel = context.WithCancel(ctx)
	return ctx
}

func (c *Console) unread() bool { return c.cancel != nil && errors.Is(c.broken, syscall.EPIPE) }

// AddFlags defines --json and --quiet.
func (c *Console) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&c.JSON, "json", false, "print the whole result as JSON, and nothing else, on stdout")
	flags.BoolVarP(&c.Quiet, "quiet", "q", false, "show no progress, only errors")
}

// Options connects a program's print, log and progress to the console.
func (c *Console) Options() []starflow.Option {
	options := []starflow.Option{starflow.Print(c.print), starflow.Log(c.log)}
	if c.Quiet {
		return options
	}
	return append(options, c.open().Options()...)
}

// Pause clears the progress off the terminal, so that the caller can ask a
// question there, until resume is called.
func (c *Console) Pause() (resume func()) { return c.open().Pause() }

// Say writes a message, which may hold users' text, on stderr.
func (c *Console) Say(message string) {
	c.open().Aside(false, func() { _, _ = io.WriteString(os.Stderr, tty.Harmless(message)+"\n") })
}

// Printed reports whether the script has printed or logged anything.
func (c *Console) Printed() bool { return c.printed }

func (c *Console) print(line string) {
	if c.printed = true; c.JSON {
		c.Say(line)
	} else {
		c.out(line + "\n")
	}
}

func (c *Console) log(level, message string) {
	if c.printed = true; level == "warn" || level == "error" || !c.Quiet {
		c.Say(level + ": " + message)
	}
}

func (c *Console) out(text string) {
	view := c.open()
	if c.toTerminal {
		text = tty.HarmlessInColour(text)
	}
	write := func() {
		if _, err := io.WriteString(os.Stdout, text); c.broken == nil {
			c.broken = err
		}
		if c.unread() {
			c.cancel()
		}
	}
	if c.apart {
		write()
	} else {
		view.Aside(c.toPipe, write)
	}
}

// Finish shows how a run ended, and returns the command's error. result is nil
// for a script that ran no workflow. Only a declared workflow's output is printed.
func (c *Console) Finish(result *starflow.Result, declared bool) error {
	defer c.ended.Store(true)
	c.open().End()
	switch {
	case result == nil:
	case c.JSON:
		encoded, err := result.MarshalJSON()
		if err != nil {
			return c.Fail(ExitFailed, err)
		}
		c.out(string(append(encoded, '\n')))
	case declared && result.Output != nil && result.Status != starflow.Cancelled && result.Status != starflow.Waiting:
		text := result.Text()
		if c.out(text); !strings.HasSuffix(text, "\n") {
			c.out("\n")
		}
	}
	if c.broken != nil && !c.unread() {
		return c.Fail(ExitFailed, c.broken)
	}
	if result != nil && (result.Status != starflow.Completed || !c.Quiet) {
		c.view.Summarise(result)
	}
	switch {
	case c.unread():
		return ExitUnread
	case result == nil:
		return nil
	}
	return ExitFor(result.Status)
}

// Fail shows err, and returns code.
func (c *Console) Fail(code Exit, err error) error {
	defer c.ended.Store(true)
	if c.open().End(); c.unread() && code == ExitCancelled {
		return ExitUnread
	}
	c.Say("error: " + err.Error())
	return code
}
