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
	const maxVariables, minRoom, longestPreview = 20, 12, 20_000
	safe := func(text string, limit int) string {
		return layout.Printable(layout.Cut(view.Secrets.Mask(text), limit))
	}
	var b strings.Builder
	b.WriteString("next: " + safe(c.String(), longestPreview))

	variables := c.Peek()
	for i, variable := range variables {
		// The workflow's own come first, and the item and the previous output last.
		if left := len(variables) - maxVariables; i >= maxVariables/2 && i < maxVariables/2+left {
			if i == maxVariables/2 {
				fmt.Fprintf(&b, "\n  … %d more", left)
			}
			continue
		}
		name := "  " + layout.Line(view.Secrets.Mask(variable.Key), view.columns()) + " = "
		b.WriteString("\n" + name + view.brief(variable.Value, max(view.columns()-layout.Width(name), minRoom)))
	}

	heading, text := preview(c)
	text = safe(strings.TrimSpace(text), longestPreview)
	separator := " "
	if strings.Contains(text, "\n") {
		separator = "\n  | "
		text = strings.ReplaceAll(text, "\n", separator)
	}
	return b.String() + "\n" + heading + ":" + separator + text
}

// preview returns what a call would run or send, and a heading for that.
func preview(c *engine.Call) (heading, text string) {
	traits := c.Code().Traits()
	body, ok := c.Code().(previewer)
	if !ok {
		return string(traits.Kind), traits.Label
	}
	text, err := body.Preview(c)
	switch {
	case err != nil:
		return "it will fail", err.Error()
	case traits.Kind == engine.CodeAgent:
		return "prompt", text
	}
	return string(traits.Kind), text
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
