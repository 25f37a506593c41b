package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// Answering is what the command line records with the answer to an approval.
type Answering struct {
	Comment string

	by string
}

// AddFlags defines --by and --comment.
func (a *Answering) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.by, "by", "", "the `name` to record, in place of the user's")
	flags.StringVarP(&a.Comment, "comment", "m", "", "a `text` to record with the answer")
}

// By names who answers.
func (a *Answering) By() string { return cmp.Or(a.by, userName()) }

// userName names whoever runs the command, for the record of an approval.
func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprint("user ", os.Getuid()))
}

// AskAtTerminal puts each approval to the person at the terminal, one at a
// time. With no terminal, it leaves them waiting.
func (c *Console) AskAtTerminal() starflow.RunOption {
	turn := make(chan struct{}, 1)
	return starflow.Ask(func(ctx context.Context, question starflow.Question) (*starflow.Answer, error) {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if !tty.CanAsk() {
			return nil, nil
		}
		resume := c.Pause()
		defer resume()
		return ask(ctx, question)
	})
}

// ask returns no answer if the person puts the question off.
func ask(ctx context.Context, question starflow.Question) (*starflow.Answer, error) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", tty.OneLine(question.Path), tty.Harmless(question.Message))
	for {
		fmt.Fprint(os.Stderr, "Approve? [yes/no/later] ")
		line, err := tty.ReadLine(ctx, os.Stdin)
		if err != nil {
			fmt.Fprintln(os.Stderr)
			return nil, ctx.Err() // The end of input counts as "later".
		}
		switch strings.ToLower(line) {
		case "y", "yes":
			return &starflow.Answer{Approved: true, By: userName()}, nil
		case "n", "no":
			return &starflow.Answer{By: userName()}, nil
		case "l", "later":
			return nil, nil
		}
	}
}
