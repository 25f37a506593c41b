package repl

import (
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
	name, usage, help string
	run               func(r *repl, ctx context.Context, argument string) (shown string, err error)
}

func commands() []command {
	return []command{
		{":load", "[FILE]", "Run a file, or the last one again.", (*repl).load},
		{":graph", "[X] [mermaid|dot]", "Draw a step or a workflow.", (*repl).graph},
		{":step", "[X]", "Run X, pausing before each task.", (*repl).step},
		{":history", "[N]", "List the last entries.", (*repl).listHistory},
		{":help", "[NAME]", "Show this, or help(NAME).", (*repl).help},
		{":quit", "", "Leave, as Ctrl-D does.", func(*repl, context.Context, string) (string, error) { return "", errQuit }},
	}
}

func commandNames() (names []string) {
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

// asCommand returns the command that line stands for, or "" if it is code.
func (r *repl) asCommand(line string) string {
	switch line {
	case "help":
		return ":help"
	case "exit", "exit()", "quit", "quit()":
		if !slices.Contains(r.session.Names(""), firstWord(line)) {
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

func (r *repl) load(ctx context.Context, file string) (string, error) {
	if len(file) > 1 && strings.ContainsRune(`"'`, rune(file[0])) && file[0] == file[len(file)-1] {
		file = file[1 : len(file)-1]
	}
	if file != "" {
		r.Load = file
	} else if r.Load == "" {
		return "", errors.New("no file has been loaded yet: write :load FILE")
	}
	workflows, err := r.session.Load(ctx, filepath.ToSlash(r.Load))
	switch {
	case errors.Is(err, fs.ErrNotExist) && !strings.Contains(err.Error(), "\n") && len(files(r.Load)) > 0:
		err = fmt.Errorf("%w (did you mean %q?)", err, files(r.Load)[0])
	case err != nil || !r.Interactive:
	case len(workflows) == 0:
		fmt.Fprintf(r.Err, "Loaded %s.\n", r.Load)
	default:
		fmt.Fprintf(r.Err, "Loaded %s. Workflows: %s\n", r.Load, strings.Join(workflows, ", "))
	}
	return "", err
}

// subject returns the expression that a command is about: main, unless it names one.
func (r *repl) subject(name, expression string) (string, error) {
	switch {
	case expression != "":
		return expression, nil
	case slices.Contains(r.session.Names(""), "main"):
		return "main", nil
	}
	return "", fmt.Errorf("there is no main: name a workflow or a step, as in %s flow", name)
}

func (r *repl) graph(ctx context.Context, argument string) (string, error) {
	format := "tree"
	at := strings.LastIndexByte(argument, ' ') + 1
	if last := argument[at:]; slices.Contains([]string{"tree", "mermaid", "dot"}, last) && (at > 0 || !slices.Contains(r.session.Names(""), last)) {
		format, argument = last, strings.TrimSuffix(strings.TrimSpace(argument[:at]), "--format")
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
			defer r.Pause()()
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

// choose asks what to do with a task. Without an answer, nothing more may run.
func (r *repl) choose(ctx context.Context, task starflow.PausedTask) (_ starflow.StepAction, chosen bool) {
	fmt.Fprintln(r.Out, task.Summary)
	for {
		answer, err := r.input.line(ctx, "Run/skip/continue/quit? ")
		if err != nil {
			return starflow.StepSkip, false
		}
		word, name, _ := strings.Cut(strings.TrimSpace(answer), " ")
		switch word = strings.ToLower(word); {
		case word == "p" || word == "print":
			if shown, err := task.Variable(strings.TrimSpace(name)); err != nil {
				fmt.Fprintln(r.Err, "error:", err)
			} else {
				fmt.Fprintln(r.Out, shown)
			}
			continue
		case name != "":
		case word == "r" || word == "run" || word == "" && r.Interactive:
			return starflow.StepRun, true
		case word == "s" || word == "skip":
			return starflow.StepSkip, true
		case word == "c" || word == "continue":
			return starflow.StepContinue, true
		case word == "q" || word == "quit":
			return starflow.StepSkip, false
		}
		fmt.Fprintln(r.Err, "Answer r (or Enter), s, c or q.\np NAME shows a variable in full.")
	}
}

func (r *repl) listHistory(_ context.Context, argument string) (string, error) {
	count, entries := 20, r.history.entries
	if argument != "" {
		var err error
		if count, err = strconv.Atoi(argument); err != nil || count < 1 {
			return "", fmt.Errorf(":history: got %q, want how many entries to list", argument)
		}
	}
	var b strings.Builder
	for i := max(len(entries)-count, 0); i < len(entries); i++ {
		fmt.Fprintf(&b, "%4d  %s\n", i+1, strings.ReplaceAll(r.session.Mask(entries[i]), "\n", "\n      "))
	}
	return b.String(), nil
}

func (r *repl) help(ctx context.Context, name string) (string, error) {
	if name != "" {
		if !slices.Contains(r.session.Names(""), firstWord(name)) {
			name = strconv.Quote(strings.Trim(name, `"`))
		}
		return r.session.Eval(ctx, "help("+name+")", 0)
	}
	const column, wide = 26, 62
	var b strings.Builder
	b.WriteString("Type Starlark. An empty line ends a\nblock, Tab completes, _ is the last\nvalue, and Ctrl-C cancels.\n\n")
	row := func(usage, help string) {
		if width := r.session.Width; width > 0 && width < wide {
			fmt.Fprintf(&b, "%s\n    %s\n", usage, help)
		} else {
			fmt.Fprintf(&b, "%-*s%s\n", column, usage, help)
		}
	}
	row("help(), help(loop)", "List the builtins, or explain one.")
	row(`X.start("input")`, "Run a step or a workflow.")
	for _, c := range commands() {
		row(c.name+" "+c.usage, c.help)
	}
	return b.String(), nil
}
