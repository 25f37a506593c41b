package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/value"
)

const (
	maxScript = 1 << 20 // bytes; the parser recurses
	// maxOpeners bounds what can nest or chain, and so the depth of the tree.
	maxOpeners = 20_000
)

// A program is a script in which each placeholder has become a variable.
type program struct {
	source string
	// plan parses source again on first use: a tree takes kilobytes, and many
	// commands are only checked, or never reached.
	plan func() (*plan, error)
	// evaluatesData says that values may reach arithmetic indirectly.
	evaluatesData bool
}

// A plan is how a program runs: in bash, or else by interpreting its tree.
type plan struct {
	needsBash string // what the built-in interpreter cannot run
	tree      *syntax.File
	middles   map[syntax.Pos]bool // the starts of the stages between two pipes
}

func newPlan(source string, slots []slot) (*plan, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	need := needsBash(tree, source)
	if need == "" {
		return &plan{tree: tree, middles: middleStages(tree)}, nil
	}
	for i := range slices.Backward(slots) {
		need = strings.ReplaceAll(need, slots[i].reference(i), slots[i].String())
	}
	return &plan{needsBash: need}, nil
}

// mark returns a template's text with markers for its placeholders, which it adds to slots.
func mark(parts []expr.Part, slots *[]slot) (string, error) {
	var marked strings.Builder
	for _, part := range parts {
		if part.Placeholder != nil {
			marked.WriteString(marker(len(*slots)))
			*slots = append(*slots, slot{Placeholder: part.Placeholder})
		} else if at := strings.IndexAny(part.Text, "\x00"+markerStart+markerEnd); at >= 0 {
			return "", fmt.Errorf("a command cannot hold the character %+q", []rune(part.Text[at:])[0])
		}
		marked.WriteString(part.Text)
	}
	return marked.String(), nil
}

// compile parses a marked script, and decides where its slots stand.
func compile(marked string, slots []slot) (p *program, readsInput func() bool, err error) {
	if isTooLarge(marked) {
		return nil, nil, fmt.Errorf("command size %w: a command may have %d bytes, and %d brackets and operators; put it in a file", value.ErrLimit, maxScript, maxOpeners)
	}
	tree, err := parse(marked)
	if err == nil {
		if ended := endTests(tree, marked); ended != marked {
			marked = ended
			tree, err = parse(marked)
		}
	}
	if err != nil {
		return nil, nil, syntaxError(err, marked, slots)
	}
	if len(tree.Stmts) == 0 {
		return nil, nil, errors.New("the command is empty")
	}
	s := survey{slots: slots}
	if s.examine(tree); s.err != nil {
		return nil, nil, s.err
	}
	readsInput = func() bool { return readsCode(tree, asWritten) || readsCode(tree, s.atWorst) }
	p = &program{source: marked, evaluatesData: s.evaluatesData(tree)}
	if len(slots) > 0 {
		if p.source, err = s.rewrite(marked); err != nil {
			return nil, nil, err
		}
		if s.verify(parse(p.source)); s.err != nil {
			return nil, nil, s.err
		}
	}
	p.plan = sync.OnceValues(func() (*plan, error) { return newPlan(p.source, slots) })
	return p, readsInput, nil
}

func isTooLarge(source string) bool {
	return len(source) > maxScript || countAny(source, "({[`|&!") > maxOpeners
}

func countAny(text, chars string) (n int) {
	for _, c := range chars {
		n += strings.Count(text, string(c))
	}
	return n
}
