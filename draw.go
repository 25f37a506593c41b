package starflow

import (
	"github.com/starflow-lang/starflow/engine/draw"
	"github.com/starflow-lang/starflow/internal/isolate"
)

// Draw draws the workflow, with its policies and conditions, in the format
// "tree", "mermaid" or "dot". A tree is wrapped at width columns, unless that is zero.
func (w *Workflow) Draw(format string, width int) (string, error) {
	if w.plan == nil {
		return query[string](w.program, isolate.Query{Kind: queryDrawing, Flow: w.chosen, Text: format, Width: width})
	}
	return draw.Step(w.plan.Root, draw.Options{Format: format, Width: width, Mask: w.program.runtime.World.Secrets.Mask})
}
