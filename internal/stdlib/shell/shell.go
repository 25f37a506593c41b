// Package shell runs commands: the body of task(run = …), and sh.run.
//
// A script is parsed once, and each placeholder becomes a quoted reference to a
// shell variable, so that data is never source. Scripts of a portable subset
// run in this process, on mvdan.cc/sh's interpreter; bash runs all others.
package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"mvdan.cc/sh/v3/expand"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Command is a parsed command with its options. It is immutable.
type Command struct {
	source string
	marked []string // the script, or the arguments, with markers
	slots  []slot
	script *program // nil for a list of arguments

	env        []variable
	dir, stdin setting
	okCodes    []int
	refs       []expr.Ref
}

// A setting is the value of an option: a template, or else a constant or a secret.
type setting struct {
	name     string
	template *expr.Template
	constant starlark.Value
}

// A variable is one entry of env.
type variable struct {
	key string
	setting
}

// Params describes the options of a command, which [New] reads.
func Params() []script.Param {
	return append(placeParams(), script.Optional("stdin", starlark.None, "The command's input: text, bytes or a `secret`. By default it has none."))
}

func placeParams() []script.Param {
	return []script.Param{
		script.Optional("env", starlark.None, "A dict of environment variables to add for the command. A value may be a `secret`."),
		script.Optional("cwd", starlark.None, "The folder that the command runs in. By default, the working folder."),
	}
}

// New reads a command from the argument param, and its options from those of
// [Params] and from ok_codes. It records any fault in args.
func New(args *script.Args, param string) *Command {
	c := read(args, param, true)
	if c.okCodes == nil {
		c.okCodes = []int{0}
	}
	return c
}

// readPlaced reads a command with its env and cwd.
func readPlaced(args *script.Args, param string, templated bool) (r reader, readsInput func() bool) {
	r = reader{new(Command), templated}
	readsInput, err := r.command(args.Value(param))
	args.Reject(param, err)
	r.source = fill(strings.Join(r.marked, " "), func(i int) string { return r.slots[i].String() })
	args.Reject("env", r.environment(args.Value("env")))
	if args.String("cwd"); args.Has("cwd") {
		r.dir, err = r.setting("cwd", args.Value("cwd"))
		args.Reject("cwd", err)
	}
	return r, readsInput
}

// read is New. Unless templated is set, text holds no placeholders.
func read(args *script.Args, param string, templated bool) *Command {
	r, readsInput := readPlaced(args, param, templated)
	var err error
	if args.Has("stdin") {
		if r.stdin, err = r.setting("stdin", args.Value("stdin")); err == nil && r.stdin.template != nil && len(r.stdin.template.Refs()) > 0 && readsInput != nil && readsInput() {
			err = errors.New(`the command may run its input as shell code, and so a placeholder's value; pass it in env, and write "$VALUE" in the code ` +
				"(if a $VARIABLE in the command is a host or a file, put it in double quotes)")
		}
		args.Reject("stdin", err)
	}
	if args.Has("ok_codes") {
		r.okCodes, err = exitCodes(args.Value("ok_codes"))
		args.Reject("ok_codes", err)
	}
	return r.Command
}

// Source returns the command as it was written.
func (c *Command) Source() string { return c.source }

// Refs lists the variables that the command and its options use.
func (c *Command) Refs() []expr.Ref { return c.refs }

// Run runs the command, and returns its stdout less trailing newlines. The
// output may hold secrets; errors and live lines are masked.
func (c *Command) Run(t *script.Thread, vars expr.Vars) (string, error) {
	j := new(job)
	if err := c.perform(t, vars, j, "a command"); err != nil {
		return "", err
	}
	out := j.stdout.text.String()
	if onWindows {
		return strings.TrimRight(out, "\r\n"), nil
	}
	return strings.TrimRight(out, "\n"), nil
}

// perform fills in j, and runs it.
func (c *Command) perform(t *script.Thread, vars expr.Vars, j *job, what string) error {
	env := effect.Of(t)
	if !env.Commands {
		return effect.Denied(what, "commands")
	}
	j.env = inherited(&env.Grants)
	if err := c.prepare(env, vars, j); err != nil {
		return err
	}
	return j.perform(t, what)
}

// prepare fills in j, which has its inherited environment.
func (c *Command) prepare(env *effect.Env, vars expr.Vars, j *job) (err error) {
	j.script, j.okCodes = c.script, c.okCodes
	j.marked = c.marked[0]
	if j.values, err = c.bind(vars); err != nil {
		return err
	}
	if c.script == nil {
		if j.argv = c.arguments(j.values); len(j.argv) == 0 {
			return errors.New("the command is empty")
		}
	}
	for _, s := range c.env {
		text, err := s.render(env, vars)
		switch {
		case err != nil:
			return err
		case strings.Contains(text, "\x00"):
			return fmt.Errorf("%s %w", s.name, errNUL)
		case s.template != nil && len(s.template.Refs()) > 0 && c.mayRun(text):
			return fmt.Errorf("%s %w", s.name, errSubscript)
		}
		j.env.set(s.key, text)
	}
	if j.dir, err = c.dir.render(env, vars); err != nil {
		return err
	} else if j.dir == "" && c.dir.name != "" {
		return errors.New("cwd is empty")
	}
	j.stdin, err = c.stdin.render(env, vars)
	return err
}

// bind returns the values of the slots.
func (c *Command) bind(vars expr.Vars) ([]expand.Variable, error) {
	values := make([]expand.Variable, len(c.slots))
	for i := range c.slots {
		v, err := c.slots[i].bind(vars)
		if err != nil {
			return nil, err
		}
		if c.mayRun(v.Str) || slices.ContainsFunc(v.List, c.mayRun) {
			return nil, fmt.Errorf("%s %w", c.slots[i], errSubscript)
		}
		values[i] = v
	}
	return values, nil
}

// mayRun reports whether the script's arithmetic might run part of text.
func (c *Command) mayRun(text string) bool {
	return c.script != nil && c.script.evaluatesData && holdsSubscript(text)
}

// arguments fills in a command that was given as a list.
func (c *Command) arguments(values []expand.Variable) (argv []string) {
	for _, arg := range c.marked {
		if i, alone := soleMarker(arg); alone && values[i].Kind == expand.Indexed {
			argv = append(argv, values[i].List...)
		} else {
			argv = append(argv, fill(arg, func(i int) string { return values[i].Str }))
		}
	}
	return argv
}

func (s setting) render(env *effect.Env, vars expr.Vars) (string, error) {
	switch v := s.constant.(type) {
	case value.Secret:
		return env.Reveal(v)
	case value.SecretText:
		text, err := env.Reveal(v.Secret)
		return v.Before + text + v.After, err
	}
	if s.template == nil {
		return value.Text(s.constant), nil
	}
	// A placeholder that stands alone may name a secret, except in a path.
	if parts := s.template.Parts(); len(parts) == 1 && parts[0].Placeholder != nil && s.name != "cwd" {
		v, _ := parts[0].Placeholder.Eval(vars) // rendering reports any error
		if secret, ok := v.(value.Secret); ok {
			return env.Reveal(secret)
		}
	}
	return s.template.RenderStrict(vars)
}

// Describe returns the command with its values in place and secrets masked, for
// people to read. It is not what runs.
func (c *Command) Describe(vars expr.Vars, secrets *value.Secrets) (string, error) {
	values, err := c.bind(vars)
	if err != nil {
		return "", err
	}
	quoted := func(words []string) string {
		shown := make([]string, len(words))
		for i, word := range words {
			if shown[i] = secrets.Mask(word); !isPlain(shown[i]) {
				shown[i] = "'" + strings.ReplaceAll(shown[i], "'", `'\''`) + "'"
			}
		}
		return strings.Join(shown, " ")
	}
	if c.script == nil {
		return quoted(c.arguments(values)), nil
	}
	return secrets.Mask(fill(c.marked[0], func(i int) string {
		switch {
		case c.slots[i].quoting == inComment:
			return c.slots[i].String()
		case values[i].Kind == expand.Indexed:
			return quoted(values[i].List)
		case c.slots[i].quoting == bare:
			return quoted([]string{values[i].Str})
		}
		return values[i].Str
	})), nil
}
