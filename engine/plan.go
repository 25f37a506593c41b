package engine

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/starflow-lang/starflow/lang/diag"
)

// A Plan is a workflow made ready to run. It is immutable, and serves any
// number of runs at once.
type Plan struct {
	Root  *Step
	Steps []*Step // in graph order; a step's ID is its index

	needs  []need
	doubts []need // like needs, but an earlier handler might set them
}

// A Step is one place where a node is used.
type Step struct {
	*Node
	ID       int
	Name     string
	Parent   *Step
	Flow     *Step // the nearest workflow above, or nil
	Branches [][]*Step
	Cleanup  bool // it lies in the cleanup of Flow
	Undo     bool // it lies in the undo of a task of Flow

	segment string // unique among its siblings
	hooked  bool   // it is, or lies in, a workflow with hooks

	hasUndo    bool // it is, or holds, a task with an undo
	isApproval bool

	leastTasks int // see [leastTasks]

	output    string       // a task's output variable
	outputAt  int          // its place among the variables of Flow
	marker    string       // the hidden variable by which dependents see a task, or ""
	context   []*Step      // a task's dependencies
	team      *teamOrder   // a team's
	variables *sharedNames // a workflow's
}

// NewPlan plans a workflow node. With faults, the plan can be drawn and
// checked, but must not be run.
func NewPlan(workflow *Node) (*Plan, diag.List) {
	p := &planner{plan: &Plan{Steps: make([]*Step, 0, workflow.steps)}, room: make([]Step, workflow.steps)}
	p.plan.Root = p.place(workflow, nil, false, &flowPlanner{})
	p.checkFlow(p.plan.Root)
	for fault, at := range p.faulty {
		fault.Step = at.Place()
	}
	slices.SortStableFunc(p.faults, inSourceOrder)
	return p.plan, p.faults
}

func inSourceOrder(a, b *diag.Error) int {
	return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line))
}

type planner struct {
	plan   *Plan
	room   []Step
	faults diag.List
	// faulty holds each fault's step, whose place is known only once all are placed.
	faulty map[*diag.Error]*Step
}

// flowPlanner gathers what belongs to one workflow, and not to those inside it.
type flowPlanner struct {
	step     *Step
	tasks    []*Step
	numbered int
	teams    []*Step
	names    sharedNames
}

func (p *planner) faultf(at *Step, format string, args ...any) {
	fault := diag.Errorf(at.Pos, format, args...)
	if p.faulty == nil {
		p.faulty = map[*diag.Error]*Step{}
	}
	p.faults, p.faulty[fault] = append(p.faults, fault), at
}

func (p *planner) place(node *Node, parent *Step, cleanup bool, flow *flowPlanner) *Step {
	step := &p.room[len(p.plan.Steps)]
	*step = Step{Node: node, ID: len(p.plan.Steps), Name: node.Name, Parent: parent, Flow: flow.step, Cleanup: cleanup}
	step.hooked = parent != nil && parent.hooked
	step.Undo = parent != nil && parent.Kind != KindWorkflow && (parent.Kind == KindTask || parent.Undo)
	p.plan.Steps = append(p.plan.Steps, step)
	defer func() { step.leastTasks = step.countLeastTasks() }()
	switch node.Kind {
	case KindTask:
		flow.addTask(step)
		if len(node.Branches) == 0 {
			return step
		}
		step.hasUndo = true
	case KindTeam:
		flow.teams = append(flow.teams, step)
	case KindWorkflow:
		flow = &flowPlanner{step: step}
		step.variables = &flow.names
		step.hooked = step.hooked || slices.ContainsFunc(node.Workflow.Hooks[:], func(c Code) bool { return c != nil })
		for _, param := range node.Workflow.Params {
			flow.names.add(param.Name)
		}
	}
	step.Name = cmp.Or(step.Name, node.Kind.String())
	step.Branches = make([][]*Step, len(node.Branches))
	for i, branch := range node.Branches {
		if node.Kind == KindWorkflow {
			cleanup = i == 1
		}
		step.Branches[i] = make([]*Step, len(branch))
		for j, child := range branch {
			step.Branches[i][j] = p.place(child, step, cleanup, flow)
			step.hasUndo = step.hasUndo || step.Branches[i][j].hasUndo
		}
	}
	nameSegments(step)
	for _, name := range step.sets() {
		flow.names.add(name)
	}
	if node.Kind == KindWorkflow {
		p.linkDependencies(flow)
	}
	return step
}

func (f *flowPlanner) addTask(step *Step) {
	f.tasks = append(f.tasks, step)
	if step.Task.Gate {
		return
	}
	step.isApproval = step.Task.Body.Traits().Kind == CodeApproval
	if step.Undo { // It takes no number, so that adding an undo renames no other task.
		step.Name = cmp.Or(step.Name, "undo")
	} else {
		f.numbered++
	}
	if step.Name == "" {
		step.Name = "step_" + strconv.Itoa(f.numbered)
	}
	step.output = cmp.Or(step.Task.OutputVariable, step.Name+"_output")
	f.names.add(step.output)
	step.outputAt = f.names.index[step.output]
}

// sets lists the variables that the engine sets for s.
func (s *Step) sets() []string {
	var names []string
	switch s.Kind {
	case KindTask:
		names = []string{s.output, s.marker}
	case KindLoop:
		names = []string{varLoopOutputs, s.Fork.OutputVariable}
	case KindParallel:
		names = []string{varParallelOutputs}
	case KindRepeat:
		names = []string{varRepeatIterations}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// nameSegments tells apart children of one name: scan, scan#2, scan#3.
func nameSegments(parent *Step) {
	seen := map[string]int{}
	for _, branch := range parent.Branches {
		for _, child := range branch {
			child.segment = escapeSegment(child.Name)
			if seen[child.Name]++; seen[child.Name] > 1 {
				child.segment += "#" + strconv.Itoa(seen[child.Name])
			}
		}
	}
}

// Dependencies returns the tasks that a task names as its context.
func (s *Step) Dependencies() []*Step { return s.context }

// Code returns what a [Call] at s runs, given the call's role and index.
func (s *Step) Code(role Role, index int) Code {
	switch role {
	case RoleBody:
		return s.Task.Body
	case RoleShouldRun:
		return s.Task.ShouldRun
	case RoleGuardrail:
		return s.Task.Guardrails[index]
	case RoleOutputFile:
		return s.Task.OutputFile
	case RoleHook:
		for ; index >= int(HookCount); index -= int(HookCount) {
			s = s.Flow
		}
		return s.Workflow.Hooks[index]
	}
	return s.Subject
}

// visit calls f on s and each step below it in the same workflow, apart from undos.
func (s *Step) visit(f func(*Step)) {
	f(s)
	if s.Kind == KindWorkflow || s.Kind == KindTask {
		return
	}
	for _, branch := range s.Branches {
		for _, child := range branch {
			child.visit(f)
		}
	}
}
