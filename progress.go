package starflow

import (
	"cmp"
	"slices"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
)

// Watch follows a run at far less cost than [Observe], for a display of its progress.
//
// begin is called before the first step, and the observer that it returns gets
// the run's outline: no IterationEnded, and inside a loop or a repeat no event
// of a task that starts, completes or is skipped. [Event.Loop] and
// [Progress.Running] tell of those when asked.
func Watch(begin func(*Progress) (observer func(Event))) RunOption {
	return func(c *runConfig) { c.watchers = with(c.watchers, begin) }
}

// Progress is a run as it goes on. It is safe for concurrent use.
type Progress struct {
	RunID string

	activities *builtins.Activities
}

// RunningTask is an attempt that is under way.
type RunningTask struct {
	Path    string
	Attempt int
}

// Running lists the tasks that are running now, by their place in the graph and
// then by index. Those that wait for a retry, a rate limit or a free worker are not.
func (p *Progress) Running() []RunningTask {
	activities := p.activities.Sample()
	slices.SortFunc(activities, func(a, b builtins.Activity) int {
		return cmp.Or(cmp.Compare(a.Path.Step.ID, b.Path.Step.ID), cmp.Compare(a.Path.Index, b.Path.Index))
	})
	running := make([]RunningTask, len(activities))
	for i, activity := range activities {
		running[i] = RunningTask{activity.Path.String(), activity.Attempt}
	}
	return running
}

func (p *Program) watch(launch *builtins.Launch, watchers []func(*Progress) func(Event)) {
	if len(watchers) == 0 {
		return
	}
	progress := &Progress{RunID: launch.Options.RunID, activities: launch.Track()}
	observers := make([]func(Event), len(watchers))
	for i, begin := range watchers {
		observers[i] = begin(progress)
	}
	launch.Outliner = p.observer(progress.RunID, observers)
}

// Tally counts the tasks that the run reached, by how they ended. It costs far
// less than [Result.Steps].
func (r *Result) Tally() map[Status]int {
	var counts [engine.Skipped + 1]int
	if r.raw != nil {
		for record := range r.raw.Records() {
			if record.Path.Step.Kind == engine.KindTask {
				counts[record.Status]++
			}
		}
	}
	tally := map[Status]int{}
	for status, count := range counts {
		if count > 0 {
			tally[Status(engine.Status(status).String())] = count
		}
	}
	return tally
}

// Place returns the path without its indexes, as [Event.Place] does.
func (e *StepError) Place() string { return e.fault.Path.Step.Place() }
