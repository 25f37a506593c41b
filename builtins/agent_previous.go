package builtins

import (
	"cmp"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/value"
)

// This file finds out whether a prompt has the previous output already, or must
// not have it. It goes by the graph where it can, and else by the data. A task must
// not be on record as reading a loop's list, or it would run again when a row is added.

// placeOf returns the step whose output a step gets, which is nil at the start of a
// workflow, and the loops that begin between the two, innermost first. In a
// repeat, a team or an undo the graph cannot tell the step, which is then nil too.
func placeOf(step *engine.Step) (before *engine.Step, loops []*engine.Step) {
	for ; step.Parent != nil; step = step.Parent {
		for _, branch := range step.Parent.Branches {
			if at := slices.Index(branch, step); at > 0 {
				before = branch[at-1]
			}
		}
		switch {
		case before != nil && before.Task != nil && before.Task.Gate: // It passes on the output that it checks.
			before, _ = placeOf(before)
			return before, loops
		case before != nil || step.Parent.Kind == engine.KindWorkflow:
			return before, loops
		case step.Parent.Kind == engine.KindLoop:
			loops = append(loops, step.Parent)
		case step.Parent.Kind == engine.KindRepeat, step.Parent.Kind == engine.KindTeam, step.Parent.Task != nil:
			return nil, loops
		}
	}
	return nil, loops
}

// outputVariables returns the variables that hold a step's output once it has run.
func outputVariables(step *engine.Step) []string {
	switch {
	case step == nil:
		return nil
	case step.Kind == engine.KindTask:
		return []string{cmp.Or(step.Task.OutputVariable, step.Name+"_output")}
	case step.Kind == engine.KindLoop:
		return []string{"loop_outputs", step.Fork.OutputVariable}
	case step.Kind == engine.KindParallel:
		return []string{"parallel_outputs", step.Fork.OutputVariable}
	}
	return nil
}

func names(refs []expr.Ref, variables ...string) bool {
	return slices.ContainsFunc(refs, func(ref expr.Ref) bool { return slices.Contains(variables, ref.Name) })
}

// loopThatNamesOutputBefore returns the loop whose items are named as the output before a step, or nil.
func loopThatNamesOutputBefore(step *engine.Step) *engine.Step {
	before, loops := placeOf(step)
	holders := append(outputVariables(before), engine.VarPrevious)
	for _, loop := range loops {
		if names(loop.Subject.Traits().Refs, holders...) {
			return loop
		}
	}
	return nil
}

// skipsPrevious reports whether the graph alone keeps the previous output out of
// the prompt at a step. The task does not read it then, so this is part of its code.
func (a *agentCall) skipsPrevious(step *engine.Step) bool {
	before, _ := placeOf(step)
	return names(a.refs, outputVariables(before)...) || loopThatNamesOutputBefore(step) != nil
}

// shownAt returns the variables that stand whole in the templates of the task at a step, or of its agent.
func (a *agentCall) shownAt(step *engine.Step) (refs []expr.Ref) {
	if a.action == nil { // The earlier output is then all that the user's message has.
		return nil
	}
	for _, template := range []*expr.Template{a.action, a.expected, agentOf(step).instructions} {
		if template == nil {
			continue
		}
		for _, part := range template.Parts() {
			if part.Placeholder != nil {
				refs = append(refs, expr.Ref{Name: strings.Trim(part.Placeholder.String(), "{ }")})
			}
		}
	}
	return refs
}

// namesOutput reports whether a task's templates name the whole output of a task in its context.
func (p *promptWriter) namesOutput(refs []expr.Ref, task string, output starlark.Value) bool {
	variables := []string{engine.VarPrevious}
	for _, step := range p.call.Step.Dependencies() {
		if step.Name == task {
			variables = append(variables, outputVariables(step)...)
		}
	}
	return slices.ContainsFunc(refs, func(ref expr.Ref) bool {
		return slices.Contains(variables, ref.Name) && sameData(p.lookup(ref.Name), output)
	})
}

// namesPrevious reports whether a task's templates name a variable that holds the previous output.
func (p *promptWriter) namesPrevious(refs []expr.Ref) bool {
	step := p.call.Step
	before, _ := placeOf(step)
	if names(refs, outputVariables(before)...) {
		return true
	}
	// After a skipped task or a pattern, the output is that of some earlier task.
	for _, ref := range refs {
		if isOutputVariable(step.Flow, ref.Name) && sameData(p.lookup(ref.Name), p.lookup(engine.VarPrevious)) {
			return true
		}
	}
	return false
}

// isOutputVariable reports whether a name is one that the steps below a step give their outputs.
func isOutputVariable(step *engine.Step, name string) bool {
	if strings.HasSuffix(name, "_output") || step.Task != nil && step.Task.OutputVariable == name {
		return true
	}
	return slices.ContainsFunc(step.Branches, func(branch []*engine.Step) bool {
		return slices.ContainsFunc(branch, func(child *engine.Step) bool { return isOutputVariable(child, name) })
	})
}

// loopOverOutputBefore returns the enclosing loop that drew its items from the
// output before a step, or nil. The call sees that output as the named variable.
func (p *promptWriter) loopOverOutputBefore(step *engine.Step, variable string) *engine.Step {
	if loop := loopThatNamesOutputBefore(step); loop != nil {
		return loop
	}
	_, loops := placeOf(step)
	for loop := step.Parent; loop != nil && loop != step.Flow; loop = loop.Parent {
		if loop.Kind == engine.KindLoop && p.drewFrom(loop, variable, slices.Contains(loops, loop)) {
			return loop
		}
	}
	return nil
}

// loopOverInput returns the enclosing loop that drew its items from the input, or nil.
func (p *promptWriter) loopOverInput() *engine.Step {
	flow := p.call.Step.Flow
	for loop := p.call.Step.Parent; loop != flow; loop = loop.Parent {
		if loop.Kind != engine.KindLoop {
			continue
		}
		if names(loop.Subject.Traits().Refs, engine.VarInput) || p.drewFrom(loop, engine.VarInput, true) {
			return loop
		}
	}
	// A nested workflow's input is the output before it.
	return p.loopOverOutputBefore(flow, engine.VarInput)
}

// drewFrom tells by the data whether a loop drew its items from a variable.
// unchanged says that the variable is as it was when the loop began.
func (p *promptWriter) drewFrom(loop *engine.Step, variable string, unchanged bool) bool {
	if _, isFunction := loop.Subject.(*function); isFunction {
		return unchanged && mayHoldItems(p.peek(variable), p.peek(loop.Fork.ItemVariable))
	}
	refs := loop.Subject.Traits().Refs
	if len(refs) == 0 {
		return false
	}
	data := p.peek(variable)
	if data == nil || data == starlark.None {
		return false
	}
	return slices.ContainsFunc(refs, func(ref expr.Ref) bool { return sameData(p.peek(ref.Name), data) })
}

// peek returns a variable without making the task's record depend on it.
func (p *promptWriter) peek(name string) starlark.Value {
	unrecorded := *p.call
	unrecorded.OnRead = nil
	v, err := unrecorded.Lookup(name)
	p.note(err)
	return v
}

// mayHoldItems reports whether a function may have drawn an item from some data:
// a collection, JSON text, or text in which the item's own longest text stands.
func mayHoldItems(data, item starlark.Value) bool {
	switch data := data.(type) {
	case starlark.String:
		text := strings.TrimSpace(value.Unfenced(string(data)))
		part := longestText(item)
		isJSON := strings.IndexAny(text, "[{") == 0 && strings.LastIndexAny(text, "]}") == len(text)-1
		return isJSON || part != "" && strings.Contains(text, part)
	case starlark.Iterable, *value.Struct:
		return true
	}
	return false
}

// longestText returns the longest string in some data, apart from the keys of its dicts.
func longestText(data starlark.Value) string {
	if text, ok := data.(starlark.String); ok {
		return string(text)
	}
	longest := ""
	value.MapParts(data, func(key starlark.Value) starlark.Value { return key }, func(part starlark.Value) starlark.Value {
		if text := longestText(part); len(text) > len(longest) {
			longest = text
		}
		return part
	})
	return longest
}

// sameData reports whether a and b are equal, and are something.
func sameData(a, b starlark.Value) bool {
	switch a.(type) {
	case nil, starlark.NoneType:
		return false
	case *starlark.List, *starlark.Dict:
		if a == b { // This spares each item of a long loop a look at all the others.
			return true
		}
	}
	if b == nil {
		return false
	}
	const deepEnough = 1000
	equal, err := starlark.EqualDepth(a, b, deepEnough)
	return err == nil && equal
}
