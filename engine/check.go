package engine

import (
	"slices"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A need is a variable that a step names and that nothing before it can have set.
type need struct {
	name  string
	step  *Step
	local []string // the loop variables in scope there
}

// Check returns the certain faults of a run given those variables: each name
// that a step uses and that nothing declares, supplies or can have set by then.
func (p *Plan) Check(supplied []value.Entry) diag.List {
	var faults diag.List
	for _, n := range p.needs {
		if n.step.Flow == p.Root && hasKey(supplied, n.name) {
			continue
		}
		fault := diag.Errorf(n.step.Pos, "unknown variable %q", n.name)
		if known := n.step.Flow.variables; known.has(n.name) {
			fault.Message = "variable " + n.name + " is used before any step that sets it has run"
		} else if len(faults) < mostSuggestions {
			fault.Message += n.suggestion()
		}
		fault.Step = n.step.Place()
		faults = append(faults, fault)
	}
	return faults
}

const mostSuggestions = 50 // each looks at every name

func (n need) suggestion() string {
	return diag.DidYouMean(n.name, slices.Concat(n.step.Flow.variables.names, n.local, []string{VarPrevious, varRunID, varIdempotencyKey}))
}

// Doubts returns the uses of a variable that only a handler could set, and whose
// name looks like a misspelling of another. Those that plausible accepts are left out.
func (p *Plan) Doubts(plausible func(name string) bool) (doubts diag.List) {
	tried := 0
	for _, n := range p.doubts {
		if tried == mostSuggestions || n.step.Flow.variables.has(n.name) || plausible(n.name) {
			continue
		}
		if tried++; n.suggestion() != "" {
			doubt := diag.Errorf(n.step.Pos, "variable %q is unknown, unless an earlier handler sets it%s", n.name, n.suggestion())
			doubt.Step = n.step.Place()
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}

func hasKey(entries []value.Entry, key string) bool {
	return slices.ContainsFunc(entries, func(e value.Entry) bool { return e.Key == key })
}

// Mentions reports whether a template, condition or loop of the outermost
// workflow names the variable.
func (p *Plan) Mentions(name string) bool {
	found := false
	note := func(ref string, _ bool) { found = found || ref == name }
	for _, step := range p.Steps {
		if step.Flow == p.Root {
			step.eachRef(note)
			eachRefOf(note, step.Key)
			if step.Kind == KindTask {
				eachRefOf(note, step.Task.OutputFile)
			}
		}
	}
	return found
}

// eachRef calls f with each variable that s itself names.
func (s *Step) eachRef(f func(name string, optional bool)) {
	codes := []Code{s.Subject}
	switch s.Kind {
	case KindTask:
		codes = append([]Code{s.Task.ShouldRun, s.Task.Body}, s.Task.Guardrails...)
	case KindWorkflow:
		for _, param := range s.Workflow.Params {
			if param.Default == nil {
				f(param.Name, false)
			}
		}
	}
	eachRefOf(f, codes...)
}

func eachRefOf(f func(name string, optional bool), codes ...Code) {
	for _, code := range codes {
		if code != nil {
			for _, ref := range code.Traits().Refs {
				f(ref.Name, ref.Optional)
			}
		}
	}
}

// anyName stands, in a flowChecker, for whatever a handler may set.
const anyName = hiddenPrefix

// A flowChecker follows one workflow in the order in which it would run,
// keeping the variables that may be set by each point.
type flowChecker struct {
	*planner
	maybeSet map[string]bool
	added    []string // the keys of maybeSet, oldest first
	local    []string
}

func (p *planner) checkFlow(flow *Step) {
	c := &flowChecker{planner: p, maybeSet: make(map[string]bool, len(flow.variables.names)), local: []string{VarPrevious}}
	for _, param := range flow.Workflow.Params {
		c.add(param.Name)
	}
	if flow.Incomplete {
		c.add(anyName)
	}
	c.sequence(flow.Branches[0])
	c.local = append(c.local, varStatus, varFailureReason)
	c.sequence(flow.Branches[1])
}

func (c *flowChecker) add(names ...string) {
	for _, name := range names {
		if !c.maybeSet[name] {
			c.maybeSet[name], c.added = true, append(c.added, name)
		}
	}
}

// addEffects adds what s itself may set.
func (c *flowChecker) addEffects(s *Step) {
	if c.add(s.sets()...); s.Kind == KindTask && (s.Incomplete || s.Task.Body.Traits().MaySet) {
		c.add(anyName)
	}
}

func (c *flowChecker) user(s *Step) func(string, bool) {
	return func(name string, optional bool) {
		if optional || c.maybeSet[name] || slices.Contains(c.local, name) {
			return
		}
		if s.Kind != KindWorkflow && (name == varRunID || name == varIdempotencyKey) {
			return
		}
		list := &c.plan.needs
		if c.maybeSet[anyName] {
			list = &c.plan.doubts
		}
		if needs := *list; len(needs) == 0 || needs[len(needs)-1].step != s || needs[len(needs)-1].name != name {
			*list = append(needs, need{name, s, slices.Clone(c.local)})
		}
	}
}

func (c *flowChecker) sequence(steps []*Step) {
	for _, s := range steps {
		c.step(s)
	}
}

func (c *flowChecker) step(s *Step) {
	if s.Incomplete && s.Kind != KindTask && s.Kind != KindWorkflow {
		c.add(anyName)
	}
	outer := len(c.local)
	switch s.Kind {
	case KindTask:
		c.local = append(c.local, VarFeedback)
		c.dependencies(s)
	case KindRepeat: // a later round sees all that an earlier one set
		s.visit(c.addEffects)
	}
	s.eachRef(c.user(s))
	switch s.Kind {
	case KindTask:
	case KindLoop:
		c.local = append(c.local, s.Fork.ItemVariable, varLoopIndex)
		eachRefOf(c.user(s), s.Key)
		if !s.Fork.Concurrent {
			s.visit(c.addCarried)
		}
		c.sequence(s.Branches[0])
	case KindTeam:
		for _, member := range s.team.order {
			c.sequence(s.Branches[member])
		}
		if len(s.team.order) < len(s.Branches) { // a cycle, which has been reported, leaves no order
			s.visit(c.addEffects)
			c.alternatives(s.Branches)
		}
	case KindWorkflow:
		c.checkFlow(s)
	default:
		c.alternatives(s.Branches)
	}
	c.addEffects(s)
	if s.Kind == KindTask {
		eachRefOf(c.user(s), s.Task.OutputFile)
		c.local = append(c.local[:outer], varFailureReason)
		for _, undo := range s.Branches {
			c.aside(undo)
		}
	}
	c.local = c.local[:outer]
}

// addCarried adds what s may leave to the later iterations of a loop.
func (c *flowChecker) addCarried(s *Step) {
	switch {
	case s.Kind == KindTask && s.Task.Body.Traits().MaySet:
		c.add(anyName)
	case s.Kind == KindTask && s.Task.OutputVariable != "":
		c.add(s.output)
	case s.Kind == KindLoop && s.Fork.OutputVariable != "":
		c.add(s.Fork.OutputVariable)
	}
}

// alternatives checks branches that do not see one another's variables.
func (c *flowChecker) alternatives(branches [][]*Step) {
	var all []string
	for _, branch := range branches {
		all = append(all, c.aside(branch)...)
	}
	c.add(all...)
}

// aside checks steps, and returns the variables that they may set without adding them.
func (c *flowChecker) aside(steps []*Step) []string {
	before := len(c.added)
	c.sequence(steps)
	added := slices.Clone(c.added[before:])
	for _, name := range added {
		delete(c.maybeSet, name)
	}
	c.added = c.added[:before]
	return added
}

func (c *flowChecker) dependencies(task *Step) {
	for _, dependency := range task.context {
		if !c.maybeSet[dependency.marker] {
			c.faultf(task, "task %s: its context names %s, which cannot have run by then", task.Name, dependency.Name)
			c.faults[len(c.faults)-1].Hint = "list " + dependency.Name + " earlier, or put both in a team, which orders tasks by their context"
		}
	}
}
