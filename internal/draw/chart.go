package draw

import (
	"slices"
	"strings"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/lang/layout"
)

// A chart is a flowchart, in no format yet. Boxes are numbered from 0.
type chart struct {
	describer
	top    frame
	arrows []arrow
	boxes  int
	tasks  map[*engine.Step]int
	needy  []*engine.Step // the tasks with dependencies that no team's arrows show
}

// A frame surrounds the boxes of a pattern.
type frame struct {
	boxes  []box
	frames []*frame
}

type box struct {
	id    int
	shape shape
	lines []string
}

type shape uint8

const (
	taskShape shape = iota
	flowShape
	forkShape
	choiceShape
	joinShape
)

type arrow struct {
	from, to int
	text     string
	aside    bool // it is not the way forward
}

// An exit is an arrow that does not yet lead anywhere.
type exit struct {
	from int
	text string
}

func (d describer) chart(step *engine.Step) *chart {
	c := &chart{describer: d, tasks: map[*engine.Step]int{}}
	if step.Kind == engine.KindWorkflow {
		exits := c.flow(&c.top, step, nil)
		c.enter(&c.top, flowShape, label{title: "end"}, exits)
	} else {
		c.step(&c.top, step, nil)
	}
	for _, task := range c.needy {
		for _, dependency := range task.Dependencies() {
			if from, drawn := c.tasks[dependency]; drawn && !sameTeam(task, dependency) {
				c.arrows = append(c.arrows, arrow{from: from, to: c.tasks[task], text: "context", aside: true})
			}
		}
	}
	return c
}

func sameTeam(a, b *engine.Step) bool {
	return a.Parent == b.Parent && a.Parent.Kind == engine.KindTeam
}

// enter adds a box to f, and leads the exits to it.
func (c *chart) enter(f *frame, shape shape, l label, from []exit) int {
	const columns = 36
	var text strings.Builder
	for _, line := range slices.Concat([]string{l.title, l.subject}, l.policies) {
		if line != "" {
			layout.Fill(&text, "", "", "", []string{line}, columns)
		}
	}
	id := c.boxes
	c.boxes++
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	f.boxes = append(f.boxes, box{id: id, shape: shape, lines: lines})
	for _, e := range from {
		c.arrows = append(c.arrows, arrow{from: e.from, to: id, text: e.text})
	}
	return id
}

// join returns one exit for many.
func (c *chart) join(f *frame, exits []exit) []exit {
	if len(exits) == 1 && exits[0].text == "" {
		return exits
	}
	return []exit{{from: c.enter(f, joinShape, label{}, exits)}}
}

func (f *frame) inner() *frame {
	inner := &frame{}
	f.frames = append(f.frames, inner)
	return inner
}

func (c *chart) sequence(f *frame, steps []*engine.Step, exits []exit) []exit {
	for _, step := range steps {
		exits = c.step(f, step, exits)
	}
	return exits
}

// step draws a step, whose first box is the next to be numbered, and returns its exits.
func (c *chart) step(f *frame, step *engine.Step, from []exit) (exits []exit) {
	switch step.Kind {
	case engine.KindTask:
		c.tasks[step] = c.enter(f, taskShape, c.label(step), from)
		if len(step.Dependencies()) > 0 {
			c.needy = append(c.needy, step)
		}
		c.undo(f, step)
		return []exit{{from: c.tasks[step]}}
	case engine.KindWorkflow:
		return c.flow(f.inner(), step, from)
	case engine.KindWhen, engine.KindRoute:
		head := c.enter(f, choiceShape, c.label(step), from)
		for i, branch := range step.Branches {
			start := exit{from: head, text: c.branchName(step, i)}
			exits = append(exits, c.sequence(f, branch, []exit{start})...)
		}
		return exits
	}
	f = f.inner()
	head := c.enter(f, forkShape, c.label(step), from)
	if step.Kind == engine.KindTeam {
		exits = c.team(f, step, head)
	} else {
		for _, branch := range step.Branches {
			exits = append(exits, c.sequence(f, branch, []exit{{from: head}})...)
		}
	}
	if len(exits) == 0 {
		return []exit{{from: head}}
	}
	exits = c.join(f, exits)
	if step.Kind.Indexed() {
		c.arrows = append(c.arrows, arrow{from: exits[0].from, to: head, text: "next", aside: true})
	}
	return exits
}

// undo draws a task's undo, if it has one, beside the way forward.
func (c *chart) undo(f *frame, task *engine.Step) {
	for _, steps := range task.Branches {
		c.arrows = append(c.arrows, arrow{from: c.tasks[task], to: c.boxes, text: "undo", aside: true})
		c.sequence(f, steps, nil)
	}
}

func (c *chart) flow(f *frame, step *engine.Step, from []exit) []exit {
	head := c.enter(f, flowShape, c.label(step), from)
	exits := c.sequence(f, step.Branches[0], []exit{{from: head}})
	if cleanup := step.Branches[1]; len(cleanup) > 0 {
		f = f.inner()
		head = c.enter(f, flowShape, label{title: "cleanup", subject: "also after a failure"}, exits)
		exits = c.sequence(f, cleanup, []exit{{from: head}})
	}
	return exits
}

// team draws members by their dependencies, and returns the exits of those that no other needs.
func (c *chart) team(f *frame, team *engine.Step, head int) (exits []exit) {
	members := slices.Concat(team.Branches...)
	ends := make([][]exit, len(members))
	for i, member := range members {
		var from []exit
		isTeammate := func(other *engine.Step) bool { return sameTeam(member, other) }
		if !slices.ContainsFunc(member.Dependencies(), isTeammate) {
			from = []exit{{from: head}}
		}
		ends[i] = c.step(f, member, from)
	}
	needed := map[*engine.Step]bool{}
	for _, member := range members {
		for _, dependency := range member.Dependencies() {
			needed[dependency] = true
			if sameTeam(member, dependency) {
				c.arrows = append(c.arrows, arrow{from: c.tasks[dependency], to: c.tasks[member]})
			}
		}
	}
	for i, member := range members {
		if !needed[member] {
			exits = append(exits, ends[i]...)
		}
	}
	return exits
}
