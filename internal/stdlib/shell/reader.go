package shell

import (
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// read builds a command from the argument param, with its env and cwd, and
// records any fault in args. Unless templated is set, text holds no placeholders.
func read(args *script.Args, param string, templated bool) *reader {
	r := &reader{Command: new(Command), templated: templated}
	args.Reject(param, r.readCommand(args.Value(param)))
	args.Reject("env", r.readEnvironment(args.Value("env")))
	if args.Has("cwd") {
		args.String("cwd") // This rejects any other type.
		args.Reject("cwd", r.readSetting(&r.dir, "cwd", args.Value("cwd")))
	}
	return r
}

// A reader is a command while it is being built.
type reader struct {
	*Command
	templated bool
	// inputReader finds the program that runs the command's input as code, if one does.
	inputReader func() *use
}

// withStreams reads stdin and ok_codes, and returns the finished command.
func (r *reader) withStreams(args *script.Args) *Command {
	if args.Has("stdin") {
		args.Reject("stdin", r.readInput(args.Value("stdin")))
	}
	if args.Has("ok_codes") {
		args.Reject("ok_codes", r.readExitCodes(args.Value("ok_codes")))
	}
	return r.Command
}

func (r *reader) readCommand(v starlark.Value) error {
	var err error
	switch v := v.(type) {
	case starlark.String:
		err = r.readScript(v)
	case *starlark.List, starlark.Tuple:
		err = r.readList(v.(starlark.Iterable))
	default:
		err = fmt.Errorf("got %s, want a string or a list of arguments", v.Type())
	}
	for _, s := range r.slots {
		if s.quoting != inComment {
			r.refs = append(r.refs, s.Refs()...)
		}
	}
	return err
}

var errEmpty = errors.New("the command is empty")

func (r *reader) readScript(text starlark.String) error {
	if err := value.CheckUnformatted(string(text)); err != nil {
		return err
	}
	marked, err := r.mark(text)
	if err != nil {
		return err
	}
	r.marked = marked
	tree, err := parse(marked)
	if err != nil {
		return syntaxError(err, marked, r.slots)
	}
	if len(tree.Stmts) == 0 {
		return errEmpty
	}
	s := &survey{marked: marked, slots: r.slots}
	s.examine(tree)
	r.script = rewrite(s.unquoteDocuments(marked), r.slots)
	r.words = wordsOf(tree)
	r.direct = isSimple(tree, marked)
	r.evaluatesVariables = s.evaluatesVariables
	if s.evaluatesVariables {
		s.ask(noLiveSubscript, marked)
	}
	r.inputReader = func() *use { return s.readerIn(tree) }
	return s.err
}

func (r *reader) readList(args starlark.Iterable) error {
	for arg := range starlark.Elements(args) {
		word, err := r.mark(arg)
		if err != nil {
			return fmt.Errorf("at index %d: %w", len(r.words), err)
		}
		if index, ok := soleMarker(word); ok {
			r.slots[index].spreads = true
		}
		r.words = append(r.words, word)
	}
	if len(r.words) == 0 || r.words[0] == "" {
		return errEmpty
	}
	r.marked = strings.Join(r.words, " ")
	r.direct = true
	s := &survey{slots: r.slots}
	uses := usesOf(r.words, false)
	s.checkCode(uses)
	r.inputReader = func() *use { return readerOf(uses) }
	return s.err
}

// mark returns a script or an argument with markers for its placeholders, which it adds to the slots.
func (r *reader) mark(v starlark.Value) (string, error) {
	switch v.(type) {
	case value.Secret, value.SecretText:
		return "", errors.New("other processes can read a command's arguments; pass a secret in env or stdin")
	}
	template, err := r.templateOf(v)
	if err != nil {
		return "", err
	}
	parts := []expr.Part{{Text: value.Text(v)}}
	if template != nil {
		parts = template.Parts()
	}
	var marked strings.Builder
	for _, part := range parts {
		if at := strings.IndexAny(part.Text, "\x00"+markerStart+markerEnd); at >= 0 {
			return "", fmt.Errorf("a command cannot hold the character %+q", []rune(part.Text[at:])[0])
		}
		marked.WriteString(part.Text)
		if part.Placeholder != nil {
			marked.WriteString(marker(len(r.slots)))
			r.slots = append(r.slots, slot{Placeholder: part.Placeholder})
		}
	}
	return marked.String(), nil
}

// templateOf parses v, or returns nil if it is a constant.
func (r *reader) templateOf(v starlark.Value) (*expr.Template, error) {
	switch v := v.(type) {
	case starlark.String:
		if r.templated {
			return expr.ParseTemplate(string(v))
		}
	case starlark.Bytes, starlark.Int, starlark.Float, starlark.Bool, value.Secret, value.SecretText:
	default:
		return nil, fmt.Errorf("got %s, want text, a number or a bool", v.Type())
	}
	return nil, nil
}

func (r *reader) readSetting(into *setting, name string, v starlark.Value) error {
	template, err := r.templateOf(v)
	*into = setting{name: name, given: v, template: template}
	if template != nil {
		r.refs = append(r.refs, template.Refs()...)
	}
	return err
}

// readInput reads stdin, and applies the rules for code if the command runs its input.
func (r *reader) readInput(v starlark.Value) error {
	err := r.readSetting(&r.stdin, "stdin", v)
	if err != nil || !r.stdin.hasPlaceholders() || r.inputReader == nil {
		return err
	}
	program := r.inputReader()
	if program == nil {
		return nil
	}
	s := new(survey)
	for _, part := range r.stdin.template.Parts() {
		if part.Placeholder != nil {
			s.slots = append(s.slots, slot{Placeholder: part.Placeholder})
			s.checkInput(program, marker(len(s.slots)-1))
		}
	}
	r.inputSlots = s.slots
	return s.err
}

func (r *reader) readEnvironment(v starlark.Value) error {
	if v == starlark.None {
		return nil
	}
	dict, ok := v.(starlark.IterableMapping)
	if !ok {
		return fmt.Errorf("got %s, want dict", v.Type())
	}
	for _, item := range dict.Items() {
		name, ok := item[0].(starlark.String)
		if !ok || name == "" || strings.ContainsAny(string(name), "=\x00") {
			return fmt.Errorf("%s is not a name for an environment variable", item[0])
		}
		entry := variable{key: string(name)}
		err := r.readSetting(&entry.setting, "env "+entry.key, item[1])
		if text, ok := item[1].(starlark.String); ok && err == nil {
			err = value.CheckUnformatted(string(text))
		}
		if err != nil {
			return fmt.Errorf("at %s: %w", name, err)
		}
		r.env = append(r.env, entry)
	}
	return nil
}

func (r *reader) readExitCodes(v starlark.Value) error {
	if _, single := v.(starlark.Int); single {
		v = starlark.Tuple{v}
	}
	if !isList(v) || starlark.Len(v) == 0 || starlark.Len(v) > 1024 {
		return errors.New("want a list of exit codes, such as [0, 1]")
	}
	for element := range starlark.Elements(v.(starlark.Iterable)) {
		code, err := starlark.AsInt32(element)
		if err != nil || code < 0 {
			return fmt.Errorf("%s is not an exit code", value.Repr(element))
		}
		r.okCodes = append(r.okCodes, code)
	}
	return nil
}
