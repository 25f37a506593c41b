package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// Answering is what the command line records with an answer or a signal.
type Answering struct {
	Comment string

	by    string
	value json.RawMessage
}

// AddFlags defines --by and --comment.
func (a *Answering) AddFlags(flags *pflag.FlagSet) {
	a.addNameFlag(flags)
	flags.StringVarP(&a.Comment, "comment", "m", "", "a `text` to record with the answer")
}

// AddValueFlags defines --by and --value.
func (a *Answering) AddValueFlags(flags *pflag.FlagSet) {
	a.addNameFlag(flags)
	flags.Func("value", "the value, as `JSON`; anything else is taken as text", func(text string) error {
		a.value = asJSON(text)
		return nil
	})
}

func (a *Answering) addNameFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.by, "by", "", "the `name` to record, in place of the user's")
}

// Value returns that of --value, or nil.
func (a *Answering) Value() json.RawMessage { return a.value }

// asJSON returns text if it is JSON, and otherwise a string that holds it.
func asJSON(text string) json.RawMessage {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text) // Any string can be written.
	return quoted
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

// AskAtTerminal puts each question to the person at the terminal, one at a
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
	fmt.Fprintf(os.Stderr, "%s: %s\n", tty.OneLine(question.Path), tty.Harmless(DescribeWait(question)))
	if question.Kind != starflow.WaitApproval {
		return askForValue(ctx, question)
	}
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

func askForValue(ctx context.Context, question starflow.Question) (*starflow.Answer, error) {
	if question.Schema != nil {
		fmt.Fprintln(os.Stderr, "The value must fit", tty.Harmless(string(question.Schema)))
	}
	for {
		fmt.Fprint(os.Stderr, "Value, or Enter for later: ")
		line, err := tty.ReadLine(ctx, os.Stdin)
		if err != nil {
			fmt.Fprintln(os.Stderr)
		}
		if line == "" {
			return nil, ctx.Err()
		}
		value := asJSON(line)
		err = question.Check(value)
		if err == nil {
			return &starflow.Answer{By: userName(), Value: value}, nil
		}
		fmt.Fprintln(os.Stderr, tty.Harmless(err.Error()))
	}
}
