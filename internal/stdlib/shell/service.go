package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/starflow-lang/starflow/internal/process"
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
	return &ServiceCommand{read(args, "command", false).Command}
}

func (c *ServiceCommand) String() string { return c.command.marked }

// Key is equal for commands that start the same thing.
func (c *ServiceCommand) Key() string {
	key := fmt.Sprintf("%q %q %v", c.command.script, c.command.words, c.command.dir.given)
	for _, entry := range c.command.env {
		key += fmt.Sprintf(" %q=%v", entry.key, entry.given)
	}
	return key
}

// A Service is a command that keeps running, and is spoken to over its standard streams.
type Service struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser

	job    *job
	child  *process.Process
	hurry  <-chan struct{}
	ended  chan struct{} // This is closed when the command has ended.
	silent chan struct{} // This is closed when its stderr has.
	err    error
	stop   sync.Once
}

// Start starts the service, whose caller has checked the grant and begun the
// effect. It inherits no variable that holds a secret, unless its env names it.
// ctx bounds only the wait for room to start.
func (c *ServiceCommand) Start(ctx context.Context, env *effect.Env) (*Service, error) {
	j := &job{command: c.command}
	j.env = slices.DeleteFunc(inherited(&env.Grants), func(pair string) bool {
		_, text, _ := strings.Cut(pair, "=")
		return text != "" && env.Secrets.Mask(text) == "***"
	})
	if err := j.render(env, nil); err != nil {
		return nil, err
	}
	child, err := j.start(ctx, true)
	if err != nil {
		j.removeValuesFile()
		return nil, err
	}
	s := &Service{
		Stdin: child.Stdin, Stdout: child.Stdout, job: j, child: child, hurry: env.Hurry,
		ended: make(chan struct{}), silent: make(chan struct{}),
	}
	go func() {
		defer close(s.silent)
		_ = j.stderr.drain(child.Stderr, math.MaxInt, &env.Secrets) // Only its end is kept.
	}()
	go func() {
		defer close(s.ended)
		j.code, s.err = child.Wait()
		j.removeValuesFile()
	}()
	return s, nil
}

// Ended is closed when the command has ended.
func (s *Service) Ended() <-chan struct{} { return s.ended }

// Stop closes the service's input, stops whatever still runs a moment later,
// and returns when all has ended. It may be called again, from any goroutine.
func (s *Service) Stop() {
	s.stop.Do(func() {
		s.Stdin.Close()
		awaitBriefly(s.ended)
		s.child.Stop(s.hurry)
		awaitBriefly(s.silent)
		s.child.Close()
		<-s.silent
		<-s.ended
	})
}

// Err says how a service that has been stopped ended.
func (s *Service) Err() error {
	if s.err != nil {
		return s.err
	}
	return errors.New(s.job.ending())
}
