package show

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/lang/layout"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A previewer is a body that can say what it would send or run.
type previewer interface {
	Preview(*engine.Call) (string, error)
}

// Task shows the call that a task is about to make: its path, its variables, and
// its command or prompt as rendered.
func (view View) Task(c *engine.Call) string {
	const mostVariables, leastRoom, longestPreview = 20, 12, 20_000
	safe := func(text string, most int) string { return layout.Printable(layout.Cut(view.Secrets.Mask(text), most)) }
	var b strings.Builder
	b.WriteString("next: " + safe(c.String(), longestPreview))

	variables := c.Peek()
	for i, variable := range variables {
		// The workflow's own come first, and the item and the previous output last.
		if left := len(variables) - mostVariables; i >= mostVariables/2 && i < mostVariables/2+left {
			if i == mostVariables/2 {
				fmt.Fprintf(&b, "\n  … %d more", left)
			}
			continue
		}
		name := "  " + layout.Line(view.Secrets.Mask(variable.Key), view.columns()) + " = "
		b.WriteString("\n" + name + view.brief(variable.Value, max(view.columns()-layout.Width(name), leastRoom)))
	}

	body := c.Code()
	traits := body.Traits()
	heading, text := string(traits.Kind), traits.Label
	if p, ok := body.(previewer); ok {
		var err error
		if text, err = p.Preview(c); err != nil {
			heading, text = "it will fail", err.Error()
		} else if traits.Kind == engine.CodeAgent {
			heading = "prompt"
		}
	}
	separator := " "
	if text = safe(strings.TrimSpace(text), longestPreview); strings.Contains(text, "\n") {
		separator, text = "\n  | ", strings.ReplaceAll(text, "\n", "\n  | ")
	}
	return b.String() + "\n" + heading + ":" + separator + text
}

// Variable shows one of the variables that c's code would see.
func (view View) Variable(c *engine.Call, name string) (string, error) {
	variables := c.Peek()
	if at := slices.IndexFunc(variables, func(e value.Entry) bool { return e.Key == name }); at >= 0 {
		return view.Value(variables[at].Value), nil
	}
	return "", fmt.Errorf("there is no variable %q%s", name, view.Secrets.Mask(diag.DidYouMean(name, keys(variables))))
}

func keys(entries []value.Entry) (names []string) {
	for _, entry := range entries {
		names = append(names, entry.Key)
	}
	return names
}
