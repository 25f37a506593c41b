package draw

import (
	"strings"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/lang/layout"
)

// A twig is a line of a tree: a step, or the heading of a branch.
type twig struct {
	label
	below []twig
}

func (d describer) tree(step *engine.Step, width int) string {
	var b strings.Builder
	d.twig(step).write(&b, "", "", width)
	return b.String()
}

func (d describer) twig(step *engine.Step) twig {
	t := twig{label: d.label(step)}
	for i, branch := range step.Branches {
		isChoice := step.Kind == engine.KindWhen || step.Kind == engine.KindRoute
		isLast := i == len(step.Branches)-1
		if len(branch) == 0 && (!isChoice || isLast) {
			continue
		}
		twigs := make([]twig, len(branch))
		for j, child := range branch {
			twigs[j] = d.twig(child)
		}
		if heading := d.heading(step, i); heading != "" {
			twigs = []twig{{label{title: heading + ":"}, twigs}}
		}
		t.below = append(t.below, twigs...)
	}
	return t
}

// heading returns what stands above a branch of step, or "" if it needs nothing.
func (d describer) heading(step *engine.Step, branch int) string {
	switch {
	case step.Kind == engine.KindWhen || step.Kind == engine.KindRoute:
		return d.branchName(step, branch)
	case step.Kind == engine.KindWorkflow && branch == 1:
		return "cleanup"
	case step.Kind == engine.KindTask:
		return "undo"
	case step.Kind == engine.KindParallel && len(step.Branches[branch]) > 1:
		return "in order"
	}
	return ""
}

// write starts the twig's own line with first, and all below it with indent.
func (t twig) write(b *strings.Builder, first, indent string, width int) {
	pieces := []string{t.title}
	if t.subject != "" {
		pieces = append(pieces, t.subject)
	}
	for _, policy := range t.policies {
		pieces = append(pieces, "["+policy+"]")
	}
	rest := indent + "  "
	if len(t.below) > 0 {
		rest = indent + "│ "
	}
	layout.Fill(b, first, rest, "  ", pieces, width)
	for i, child := range t.below {
		if i < len(t.below)-1 {
			child.write(b, indent+"├─ ", indent+"│  ", width)
		} else {
			child.write(b, indent+"└─ ", indent+"   ", width)
		}
	}
}
