package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starflow-lang/starflow"
)

// A command is a line that starts with a colon.
type command struct {
	name  string
	usage string
	help  string
	run   func(r *repl, ctx context.Context, argument string) (shown string, err error)
}

func commands() []command {
	return []command{
		{":load", "[FILE]", "Run a file, or the last one again.", (*repl).load},
		{":graph", "[X] [mermaid|dot]", "Draw a step or a workflow.", (*repl).graph},
		{":step", "[X]", "Run X, pausing before each task.", (*repl).step},
		{":history", "[N]", "List the last entries.", (*repl).listHistory},
		{":help", "[NAME]", "Show this, or help(NAME).", (*repl).help},
		{":quit", "", "Leave, as Ctrl-D does.", (*repl).quit},
	}
}

func commandNames() (names []string) {
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

func (r *repl) isDefined(name string) bool {
	return slices.Contains(r.session.Names(""), name)
}

// asCommand returns the command that line stands for, or "" if it is code.
func (r *repl) asCommand(line string) string {
	switch line {
	case "help":
		return ":help"
	case "exit", "exit()", "quit", "quit()":
		if !r.isDefined(firstWord(line)) {
			return ":quit"
		}
	}
	if line[0] == ':' {
		return line
	}
	return ""
}

// command runs a command, whose name may be cut short while it stays the only match.
func (r *repl) command(ctx context.Context, line string) (string, error) {
	name := strings.Fields(line)[0]
	matches := slices.DeleteFunc(commands(), func(c command) bool { return !strings.HasPrefix(c.name, name) })
	if len(matches) != 1 {
		return "", fmt.Errorf("there is no command %q: want one of %s", name, strings.Join(commandNames(), ", "))
	}
	return matches[0].run(r, ctx, strings.TrimSpace(line[len(name):]))
}

func (*repl) quit(context.Context, string) (string, error) {
	return "", errQuit
}

func (r *repl) load(ctx context.Context, argument string) (string, error) {
	r.Load = cmp.Or(trimQuotes(argument), r.Load)
	if r.Load == "" {
		return "", errors.New("no file has been loaded yet: write :load FILE")
	}
	workflows, err := r.session.Load(ctx, filepath.ToSlash(r.Load))
	if err != nil {
		return "", suggestFile(err, r.Load)
	}
	if !r.Interactive {
		return "", nil
	}
	if len(workflows) == 0 {
		fmt.Fprintf(r.Err, "Loaded %s.\n", r.Load)
	} else {
		fmt.Fprintf(r.Err, "Loaded %s. Workflows: %s\n", r.Load, strings.Join(workflows, ", "))
	}
	return "", nil
}

// trimQuotes takes off a pair of quotes around text.
func trimQuotes(text string) string {
	if len(text) > 1 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1]
	}
	return text
}

// suggestFile adds to the error for a missing file a path that starts with its name.
func suggestFile(err error, file string) error {
	// An error of several lines quotes the script, so what is missing is some other file.
	if !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "\n") {
		return err
	}
	similar := completePath(file)
	if len(similar) == 0 {
		return err
	}
	return fmt.Errorf("%w (did you mean %q?)", err, similar[0])
}

// subject returns the expression that a command is about: main, unless it names one.
func (r *repl) subject(name, expression string) (string, error) {
	switch {
	case expression != "":
		return expression, nil
	case r.isDefined("main"):
		return "main", nil
	}
	return "", fmt.Errorf("there is no main: name a workflow or a step, as in %s flow", name)
}

func (r *repl) graph(ctx context.Context, argument string) (string, error) {
	format := "tree"
	lastWordAt := strings.LastIndexByte(argument, ' ') + 1
	lastWord := argument[lastWordAt:]
	isFormat := slices.Contains([]string{"tree", "mermaid", "dot"}, lastWord)
	isWorkflow := lastWordAt == 0 && r.isDefined(lastWord) // A workflow may have a format's name.
	if isFormat && !isWorkflow {
		format = lastWord
		argument = strings.TrimSuffix(strings.TrimSpace(argument[:lastWordAt]), "--format")
	}
	expression, err := r.subject(":graph", argument)
	if err != nil {
		return "", err
	}
	return r.session.Draw(ctx, expression, format)
}

func (r *repl) step(ctx context.Context, argument string) (string, error) {
	expression, err := r.subject(":step", argument)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return r.session.Step(ctx, expression, func(task starflow.PausedTask) starflow.StepAction {
		if r.Pause != nil {
			resume := r.Pause()
			defer resume()
		}
		action, chosen := r.choose(ctx, task)
		if r.terminal != nil && ctx.Err() == nil {
			r.terminal.release()
		}
		if !chosen {
			cancel()
		}
		return action
	})
}

// choose asks what to do with a paused task. If nothing is chosen, the run must be cancelled.
func (r *repl) choose(ctx context.Context, task starflow.PausedTask) (_ starflow.StepAction, chosen bool) {
	fmt.Fprintln(r.Out, task.Summary)
	for {
		answer, err := r.input.line(ctx, "Run/skip/continue/quit? ")
		if err != nil {
			return starflow.StepSkip, false
		}
		answer = strings.TrimSpace(answer)
		verb, name, _ := strings.Cut(answer, " ")
		if strings.EqualFold(verb, "p") || strings.EqualFold(verb, "print") {
			r.printVariable(task, strings.TrimSpace(name))
			continue
		}
		if answer == "" && r.Interactive {
			answer = "run"
		}
		switch strings.ToLower(answer) {
		case "r", "run":
			return starflow.StepRun, true
		case "s", "skip":
			return starflow.StepSkip, true
		case "c", "continue":
			return starflow.StepContinue, true
		case "q", "quit":
			return starflow.StepSkip, false
		}
		fmt.Fprintln(r.Err, "Answer r (or Enter), s, c or q.\np NAME shows a variable in full.")
	}
}

func (r *repl) printVariable(task starflow.PausedTask, name string) {
	shown, err := task.Variable(name)
	if err != nil {
		fmt.Fprintln(r.Err, "error:", err)
		return
	}
	fmt.Fprintln(r.Out, shown)
}

func (r *repl) listHistory(_ context.Context, argument string) (string, error) {
	count := 20
	if argument != "" {
		var err error
		count, err = strconv.Atoi(argument)
		if err != nil || count < 1 {
			return "", fmt.Errorf(":history: got %q, want how many entries to list", argument)
		}
	}
	var b strings.Builder
	entries := r.history.entries
	for i := max(len(entries)-count, 0); i < len(entries); i++ {
		fmt.Fprintf(&b, "%4d  %s\n", i+1, strings.ReplaceAll(r.session.Mask(entries[i]), "\n", "\n      "))
	}
	return b.String(), nil
}

func (r *repl) help(ctx context.Context, name string) (string, error) {
	if name != "" {
		if !r.isDefined(firstWord(name)) {
			name = strconv.Quote(strings.Trim(name, `"`))
		}
		return r.session.Eval(ctx, "help("+name+")", 0)
	}
	const (
		usageWidth = 26
		tableWidth = 62 // On a narrower terminal, each row takes two lines.
	)
	var b strings.Builder
	b.WriteString("Type Starlark. An empty line ends a\nblock, Tab completes, _ is the last\n" +
		"value, and Ctrl-C cancels.\n\n")
	row := func(usage, help string) {
		if width := r.session.Width; width > 0 && width < tableWidth {
			fmt.Fprintf(&b, "%s\n    %s\n", usage, help)
		} else {
			fmt.Fprintf(&b, "%-*s%s\n", usageWidth, usage, help)
		}
	}
	row("help(), help(loop)", "List the builtins, or explain one.")
	row(`X.start("input")`, "Run a step or a workflow.")
	for _, c := range commands() {
		row(c.name+" "+c.usage, c.help)
	}
	return b.String(), nil
}
