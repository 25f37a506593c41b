package shell

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A ServiceCommand starts a [Service]. It holds no placeholders, and is immutable.
type ServiceCommand struct{ command *Command }

// ServiceParams describes the arguments that [ReadServiceCommand] reads.
func ServiceParams() []script.Param {
	return slices.Concat([]script.Param{
		script.Required("command", "A command line, or a list of a program and its arguments."),
		script.KeywordOnly(),
	}, placeParams())
}

// ReadServiceCommand reads a command, and records any fault in args.
func ReadServiceCommand(args *script.Args) *ServiceCommand {
	r, _ := readPlaced(args, "command", false)
	return &ServiceCommand{r.Command}
}

func (c *ServiceCommand) String() string { return strings.Join(c.command.marked, " ") }

// Key is equal for commands that start the same thing.
func (c *ServiceCommand) Key() string {
	key := fmt.Sprintf("%q %v", c.command.marked, c.command.dir.constant)
	for _, v := range c.command.env {
		key += fmt.Sprintf(" %q=%v", v.key, v.constant)
	}
	return key
}

// A Service is a command that keeps running, and is spoken to over its standard streams.
type Service struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser

	job           job
	ours          streams
	hurry         <-chan struct{}
	ended, silent chan struct{} // the command's end, and its stderr's
	err           error
	cancel        context.CancelFunc
	stop          sync.Once
}

// Start starts the service, whose caller has checked the grant and begun the
// effect. It inherits no variable that holds a secret, unless its env names it.
func (c *ServiceCommand) Start(env *effect.Env) (_ *Service, err error) {
	s := &Service{hurry: env.Hurry, ended: make(chan struct{}), silent: make(chan struct{})}
	j := &s.job
	j.env = slices.DeleteFunc(inherited(&env.Grants), func(pair string) bool {
		_, text, _ := strings.Cut(pair, "=")
		return text != "" && env.Secrets.Mask(text) == "***"
	})
	if err := c.command.prepare(env, nil, j); err != nil {
		return nil, err
	}
	if j.dir, err = workingDir(j.dir); err != nil {
		return nil, err
	}
	j.env.set("PWD", j.dir)
	theirs, ours, err := connect(true)
	if err != nil {
		return nil, fmt.Errorf("cannot start the command: %w", err)
	}
	s.Stdin, s.Stdout, s.ours = ours[0], ours[1], ours
	go func() {
		defer close(s.silent)
		_ = j.stderr.drain(ours[2], math.MaxInt, &env.Secrets) // only its end is kept
	}()
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	go func() {
		j.code, s.err = j.execute(ctx, theirs)
		close(s.ended) // first, so that whoever reads the end of Stdout knows why
		theirs.close()
	}()
	return s, nil
}

// Ended is closed when the command has ended.
func (s *Service) Ended() <-chan struct{} { return s.ended }

// Stop closes the service's input, stops whatever still runs a moment later,
// and returns when all has ended. It may be called again, from any goroutine.
func (s *Service) Stop() {
	const moment = 100 * time.Millisecond
	await := func(done <-chan struct{}) {
		select {
		case <-done:
		case <-time.After(moment):
		}
	}
	s.stop.Do(func() {
		s.Stdin.Close()
		await(s.ended)
		s.cancel()
		s.job.group.Stop(s.hurry)
		await(s.silent)
		s.ours.close()
		<-s.silent
		<-s.ended
		s.job.group.Release()
	})
}

// Err says how a service that has been stopped ended.
func (s *Service) Err() error {
	if s.err != nil {
		return s.err
	}
	return fmt.Errorf("exit code %d%s", s.job.code, strings.TrimSuffix(": "+s.job.stderr.ending(), ": "))
}
