package engine

import (
	"fmt"
	"slices"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/value"
)

// A variableUse is a variable that a step names, and that no step before it is known to set.
type variableUse struct {
	name  string
	step  *Step
	local []string // the names that exist only there, such as a loop's item
}

// mostSuggestions bounds the search for misspellings, since each looks at every name.
const mostSuggestions = 50

// Check returns the certain faults of a run given those variables: each name
// that a step uses and that nothing declares, supplies or can have set by then.
func (p *Plan) Check(supplied []value.Entry) diag.List {
	var faults diag.List
	for _, use := range p.unknown {
		if use.step.Flow == p.Root && hasKey(supplied, use.name) {
			continue
		}
		fault := diag.Errorf(use.step.Pos, "unknown variable %q", use.name)
		if use.isSetElsewhere() {
			fault.Message = "variable " + use.name + " is used before any step that sets it has run"
		} else if len(faults) < mostSuggestions {
			fault.Message += use.suggestion()
			fault.Hint = p.hintFor(use)
		}
		fault.Step = use.step.Place()
		faults = append(faults, fault)
	}
	return faults
}

// hintFor says how to get a value out of a model, if a condition needs one that nothing sets.
func (p *Plan) hintFor(use variableUse) string {
	var condition Code
	switch use.step.Kind {
	case KindWhen, KindRepeat:
		condition = use.step.Subject
	case KindTask:
		condition = use.step.Task.ShouldRun
	}
	isUse := func(ref expr.Ref) bool { return ref.Name == use.name }
	asksModel := func(s *Step) bool { return s.Kind == KindTask && s.Task.Body.Traits().Kind == CodeAgent }
	inCondition := condition != nil && slices.ContainsFunc(condition.Traits().Refs, isUse)
	if !inCondition || !slices.ContainsFunc(p.Steps, asksModel) {
		return ""
	}
	return fmt.Sprintf(`a model's answer sets no variable: give its step the output_variable "answer" and the `+
		`output_json {"type": "object", "properties": {%[1]q: {"type": "number"}}, "required": [%[1]q]}, `+
		`and write {{answer.%[1]s}} here`, use.name)
}

// Doubts returns the uses of a variable that only a handler could set, and whose
// name looks like a misspelling of another. Those that plausible accepts are left out.
func (p *Plan) Doubts(plausible func(name string) bool) diag.List {
	var doubts diag.List
	tried := 0
	for _, use := range p.doubtful {
		if tried == mostSuggestions || use.isSetElsewhere() || plausible(use.name) {
			continue
		}
		tried++
		if suggestion := use.suggestion(); suggestion != "" {
			const format = "variable %q is unknown, unless an earlier handler sets it%s"
			doubt := diag.Errorf(use.step.Pos, format, use.name, suggestion)
			doubt.Step = use.step.Place()
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}

func (u variableUse) isSetElsewhere() bool { return u.step.Flow.variables.has(u.name) }

func (u variableUse) suggestion() string {
	return diag.DidYouMean(u.name, slices.Concat(u.step.Flow.variables.names, u.local, templateNames))
}

func hasKey(entries []value.Entry, key string) bool {
	return slices.ContainsFunc(entries, func(e value.Entry) bool { return e.Key == key })
}

// Mentions reports whether a template, condition or loop of the outermost
// workflow names the variable.
func (p *Plan) Mentions(name string) bool {
	isNamed := func(ref expr.Ref) bool { return ref.Name == name }
	for _, step := range p.Steps {
		if step.Flow == p.Root && slices.ContainsFunc(step.allRefs(), isNamed) {
			return true
		}
	}
	return false
}

// allRefs lists the variables that s itself names.
func (s *Step) allRefs() []expr.Ref {
	switch s.Kind {
	case KindTask:
		return append(s.Task.refsBeforeOutput(), refsOf(s.Task.OutputFile)...)
	case KindWorkflow:
		var required []expr.Ref
		for _, param := range s.Workflow.Params {
			if param.Default == nil {
				required = append(required, expr.Ref{Name: param.Name})
			}
		}
		return required
	}
	return refsOf(s.Subject, s.Key)
}

func (t *Task) refsBeforeOutput() []expr.Ref {
	return append(refsOf(t.ShouldRun, t.Body), refsOf(t.Guardrails...)...)
}

// refsOf lists the variables that codes name. Any of them may be nil.
func refsOf(codes ...Code) []expr.Ref {
	var refs []expr.Ref
	for _, code := range codes {
		if code != nil {
			refs = append(refs, code.Traits().Refs...)
		}
	}
	return refs
}

// anyName stands, in a flowChecker, for whatever a handler may set.
const anyName = hiddenPrefix

// A flowChecker follows one workflow in the order in which it would run,
// keeping the variables that may be set by each point.
type flowChecker struct {
	*planner
	maybeSet map[string]bool
	added    []string // the keys of maybeSet, oldest first
	local    []string // the names that exist only within the current step
}

func (p *planner) checkFlow(flow *Step) {
	c := &flowChecker{planner: p, maybeSet: make(map[string]bool, len(flow.variables.names))}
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
			c.maybeSet[name] = true
			c.added = append(c.added, name)
		}
	}
}

// addEffects adds what s itself may set.
func (c *flowChecker) addEffects(s *Step) {
	c.add(s.sets()...)
	if s.Kind == KindTask && (s.Incomplete || s.Task.Body.Traits().MaySet) {
		c.add(anyName)
	}
}

// use notes the variables that s names, where they may be unset.
func (c *flowChecker) use(s *Step, refs []expr.Ref) {
	for _, ref := range refs {
		if ref.Optional || c.maybeSet[ref.Name] || slices.Contains(c.local, ref.Name) {
			continue
		}
		// A nested workflow's parameters are not templates, and take only real variables.
		if s.Kind != KindWorkflow && slices.Contains(templateNames, ref.Name) {
			continue
		}
		use := variableUse{name: ref.Name, step: s, local: slices.Clone(c.local)}
		if c.maybeSet[anyName] {
			c.plan.doubtful = appendUse(c.plan.doubtful, use)
		} else {
			c.plan.unknown = appendUse(c.plan.unknown, use)
		}
	}
}

// appendUse leaves out a use that repeats the last.
func appendUse(uses []variableUse, use variableUse) []variableUse {
	if last := len(uses) - 1; last >= 0 && uses[last].step == use.step && uses[last].name == use.name {
		return uses
	}
	return append(uses, use)
}

func (c *flowChecker) sequence(steps []*Step) {
	for _, s := range steps {
		if s.Incomplete && s.Kind != KindTask && s.Kind != KindWorkflow {
			c.add(anyName)
		}
		check := kinds[s.Kind].check
		if check == nil {
			check = (*flowChecker).alternatives
		}
		outer := len(c.local)
		check(c, s)
		c.local = c.local[:outer]
		c.addEffects(s)
	}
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

// alternatives checks a pattern whose branches do not see one another's variables.
func (c *flowChecker) alternatives(s *Step) {
	c.use(s, refsOf(s.Subject))
	var all []string
	for _, branch := range s.Branches {
		all = append(all, c.aside(branch)...)
	}
	c.add(all...)
}

func (c *flowChecker) task(s *Step) {
	for _, dependency := range s.context {
		if !c.maybeSet[dependency.marker] {
			const format = "task %s: its context names %s, which cannot have run by then"
			fault := diag.Errorf(s.Pos, format, s.Name, dependency.Name)
			fault.Hint = "list " + dependency.Name + " earlier, or put both in a team, which orders tasks by their context"
			c.addFault(s, fault)
		}
	}
	outer := len(c.local)
	c.local = append(c.local, VarFeedback)
	c.use(s, s.Task.refsBeforeOutput())
	c.addEffects(s)
	c.use(s, refsOf(s.Task.OutputFile))

	c.local = append(c.local[:outer], varFailureReason)
	for _, undo := range s.Branches {
		c.aside(undo)
	}
}

func (c *flowChecker) loop(s *Step) {
	c.use(s, refsOf(s.Subject))
	c.local = append(c.local, s.Fork.ItemVariable, varLoopIndex)
	c.use(s, refsOf(s.Key))
	if !s.Fork.Concurrent {
		s.visit(c.addCarried)
	}
	c.sequence(s.Branches[0])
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

// repeat allows for a later round, which sees all that an earlier one set.
func (c *flowChecker) repeat(s *Step) {
	s.visit(c.addEffects)
	c.alternatives(s)
}

func (c *flowChecker) team(s *Step) {
	for _, member := range s.team.order {
		c.sequence(s.Branches[member])
	}
	if len(s.team.order) < len(s.Branches) { // A cycle, which has been reported, leaves no order.
		s.visit(c.addEffects)
		c.alternatives(s)
	}
}

func (c *flowChecker) nestedFlow(s *Step) {
	c.use(s, s.allRefs())
	c.checkFlow(s)
}
