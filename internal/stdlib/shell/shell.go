// Package shell runs commands: the body of task(run = …), and sh.run.
//
// A list of arguments or a single simple command runs directly, and all else in
// bash. A script is parsed once, and each placeholder becomes a quoted reference
// to a shell variable, so that a value is never part of any source.
package shell

import (
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Command is a parsed command with its options. It is immutable.
type Command struct {
	marked string   // This is the command as it was written, with markers.
	words  []string // These are its words without their quotes, with markers.
	slots  []slot
	// script is the source for bash. It is "" for a list of arguments.
	script string
	// direct says that the words are a program and its arguments.
	direct             bool
	evaluatesVariables bool

	env        []variable
	dir, stdin setting
	// inputSlots are the placeholders of stdin, if the command runs its input as code.
	inputSlots []slot
	okCodes    []int // If this is nil, any code is allowed.
	refs       []expr.Ref
}

// A setting is the value of an option. The zero value stands for none.
type setting struct {
	name     string
	given    starlark.Value
	template *expr.Template // This is nil for a constant or a secret.
}

// A variable is one entry of env.
type variable struct {
	key string
	setting
}

// Params describes the options of a command, which [New] reads.
func Params() []script.Param {
	return append(placeParams(),
		script.Optional("stdin", starlark.None, "The command's input: text, bytes or a `secret`. By default it has none."))
}

func placeParams() []script.Param {
	return []script.Param{
		script.Optional("env", starlark.None,
			"A dict of environment variables to add for the command. A value may be a `secret`."),
		script.Optional("cwd", starlark.None, "The folder that the command runs in. By default, the working folder."),
	}
}

// New reads a command from the argument param, and its options from those of
// [Params] and from ok_codes. It records any fault in args.
func New(args *script.Args, param string) *Command {
	c := read(args, param, true).withStreams(args)
	if c.okCodes == nil {
		c.okCodes = []int{0}
	}
	return c
}

// Source returns the command as it was written.
func (c *Command) Source() string { return asWritten(c.marked, c.slots) }

// Refs lists the variables that the command and its options use.
func (c *Command) Refs() []expr.Ref { return c.refs }

// Run runs the command, and returns its stdout less trailing newlines. The
// output may hold secrets; errors and live lines are masked.
func (c *Command) Run(t *script.Thread, vars expr.Vars) (string, error) {
	j := &job{command: c}
	if err := j.perform(t, vars, "a command"); err != nil {
		return "", err
	}
	if onWindows {
		return strings.TrimRight(j.stdout.text.String(), "\r\n"), nil
	}
	return strings.TrimRight(j.stdout.text.String(), "\n"), nil
}

// render fills in the job's values and options. The job has its inherited environment.
func (j *job) render(env *effect.Env, vars expr.Vars) error {
	c := j.command
	var err error
	j.values, err = bind(c.slots, vars)
	if err != nil {
		return err
	}
	j.words = c.fillWords(j.values)
	if len(j.words) == 0 && c.script == "" {
		return errEmpty
	}
	for _, entry := range c.env {
		text, err := entry.render(env, vars)
		if err != nil {
			return err
		}
		if strings.Contains(text, "\x00") {
			return fmt.Errorf("%s %w", entry.name, errNUL)
		}
		if c.evaluatesVariables && entry.hasPlaceholders() {
			if _, err := noLiveSubscript(text); err != nil {
				return fmt.Errorf("%s %w", entry.name, err)
			}
		}
		j.env.set(entry.key, text)
	}
	if _, err := bind(c.inputSlots, vars); err != nil {
		return err
	}
	j.stdin, err = c.stdin.render(env, vars)
	if err != nil {
		return err
	}
	dir, err := c.dir.render(env, vars)
	if err != nil {
		return err
	}
	if dir == "" && c.dir.given != nil {
		return errors.New("cwd is empty")
	}
	return j.enter(dir)
}

// bind returns the values of slots.
func bind(slots []slot, vars expr.Vars) ([][]string, error) {
	values := make([][]string, len(slots))
	for i := range slots {
		var err error
		values[i], err = slots[i].bind(vars)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// fillWords returns the command's words with their values in place.
func (c *Command) fillWords(values [][]string) []string {
	words := make([]string, 0, len(c.words))
	for _, word := range c.words {
		if index, ok := soleMarker(word); ok {
			words = append(words, values[index]...)
		} else {
			words = append(words, fill(word, func(i int) string { return strings.Join(values[i], " ") }))
		}
	}
	return words
}

func (s setting) hasPlaceholders() bool { return s.template != nil && len(s.template.Refs()) > 0 }

func (s setting) render(env *effect.Env, vars expr.Vars) (string, error) {
	switch v := s.given.(type) {
	case nil:
		return "", nil
	case value.Secret:
		return env.Reveal(v)
	case value.SecretText:
		text, err := env.Reveal(v.Secret)
		return v.Before + text + v.After, err
	}
	if s.template == nil {
		return value.Text(s.given), nil
	}
	// A placeholder that stands alone may name a secret, except in a path.
	if parts := s.template.Parts(); len(parts) == 1 && parts[0].Placeholder != nil && s.name != "cwd" {
		v, _ := parts[0].Placeholder.Eval(vars) // Rendering reports any error.
		if secret, ok := v.(value.Secret); ok {
			return env.Reveal(secret)
		}
	}
	return s.template.RenderStrict(vars)
}

// Describe returns the command with its values in place and secrets masked, for
// people to read. It is not what runs.
func (c *Command) Describe(vars expr.Vars, secrets *value.Secrets) (string, error) {
	values, err := bind(c.slots, vars)
	if err != nil {
		return "", err
	}
	quoted := func(words []string) string {
		shown := make([]string, len(words))
		for i, word := range words {
			shown[i] = secrets.Mask(word)
			if !consistsOf(shown[i], plainPunctuation) {
				shown[i] = "'" + strings.ReplaceAll(shown[i], "'", `'\''`) + "'"
			}
		}
		return strings.Join(shown, " ")
	}
	if c.script == "" {
		return quoted(c.fillWords(values)), nil
	}
	return secrets.Mask(fill(c.marked, func(i int) string {
		if c.slots[i].quoting == bare {
			return quoted(values[i])
		}
		return strings.Join(values[i], " ")
	})), nil
}
