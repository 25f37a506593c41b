package engine

import (
	"slices"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// The types here are plain data, for an encoder such as gob. They are stored in
// histories, so a field's name and meaning stay.

// A PackedPath is a step's ID, and then the indexes, outermost first.
type PackedPath []int

// Pack returns p as plain data.
func (p Path) Pack() PackedPath {
	var packed PackedPath
	for at := &p.Indexes; at.Outer != nil; at = at.Outer {
		packed = append(packed, at.Index)
	}
	packed = append(packed, p.Step.ID)
	slices.Reverse(packed)
	return packed
}

// Unpack returns the path in plan.
func (p PackedPath) Unpack(plan *Plan) Path {
	path := Path{Step: plan.Steps[p[0]]}
	for _, index := range p[1:] {
		path.Indexes = Indexes{new(path.Indexes), index}
	}
	return path
}

// A PackedFailure is a [Failure], with as much of its cause as the [Codec] carries.
type PackedFailure struct {
	Kind          FailureKind
	Message, Hint Packed
	RetryAfter    time.Duration
	Pos           diag.Pos
	Callers       []diag.Frame
	Source, Cause []byte `json:",omitempty"`
}

func (c *Codec) packFailure(f *Failure) *PackedFailure {
	if f == nil {
		return nil
	}
	c.spend(len(f.Source))
	p := &PackedFailure{f.Kind, c.packText(f.Message), c.packText(f.Hint), f.RetryAfter, f.Pos, f.Callers, []byte(f.Source), nil}
	if c.PackCause != nil {
		p.Cause = c.PackCause(f.Cause)
	}
	return p
}

func (c *Codec) unpackFailure(p *PackedFailure) *Failure {
	if p == nil {
		return nil
	}
	f := &Failure{Kind: p.Kind, Message: c.unpackText(p.Message), Hint: c.unpackText(p.Hint), RetryAfter: p.RetryAfter, Pos: p.Pos, Callers: p.Callers, Source: string(p.Source)}
	if c.UnpackCause != nil {
		f.Cause = c.UnpackCause(p.Cause)
	} else if f.Kind == Exhausted {
		f.Cause = value.ErrLimit
	}
	return f
}

type packedFault struct {
	Path    PackedPath
	Failure *PackedFailure
}

func (c *Codec) packFault(f *Fault) *packedFault {
	if f == nil {
		return nil
	}
	return &packedFault{f.Path.Pack(), c.packFailure(f.Failure)}
}

func (c *Codec) unpackFault(plan *Plan, p *packedFault) *Fault {
	if p == nil {
		return nil
	}
	return &Fault{p.Path.Unpack(plan), c.unpackFailure(p.Failure)}
}

type packedEntry struct {
	Path                PackedPath
	Output              Packed
	Status              Status
	Failure             *PackedFailure
	Retries, Iteration  int
	Usage               Usage
	Detailed            bool
	Original, FaultOnly bool
}

func (c *Codec) packLog(plan *Plan, l *log) (packed []packedEntry) {
	for d := range l.all(plan) {
		detailed := d.Status != Completed || d.Failure != nil || d.Retries > 0 || d.Usage != Usage{}
		packed = append(packed, packedEntry{
			d.Path.Pack(), c.pack(d.Output), d.Status, c.packFailure(d.Failure), d.Retries, d.iteration, d.Usage, detailed, d.original, d.faultOnly,
		})
	}
	return packed
}

func (c *Codec) unpackLog(plan *Plan, packed []packedEntry, into *log) {
	for _, p := range packed {
		at, output := p.Path.Unpack(plan), c.unpack(p.Output)
		if !p.Detailed {
			into.addUsual(at, output)
			continue
		}
		into.addDetail(&detail{original: p.Original, faultOnly: p.FaultOnly, Record: Record{
			Path: at, Status: p.Status, Output: output, Failure: c.unpackFailure(p.Failure), Retries: p.Retries, Usage: p.Usage, iteration: p.Iteration,
		}})
	}
}

type packedAttempt struct {
	Path    PackedPath
	Number  int
	Began   time.Time
	Output  Packed
	Failure *PackedFailure
}

func (c *Codec) packHistory(history []Attempt) (packed []packedAttempt) {
	for _, a := range history {
		packed = append(packed, packedAttempt{a.Path.Pack(), a.Number, a.Began, c.pack(a.Output), c.packFailure(a.Failure)})
	}
	return packed
}

func (c *Codec) unpackHistory(plan *Plan, packed []packedAttempt) (history []Attempt) {
	for _, p := range packed {
		history = append(history, Attempt{p.Path.Unpack(plan), p.Number, p.Began, c.unpack(p.Output), c.unpackFailure(p.Failure)})
	}
	return history
}

// A PackedResult is a [Result].
type PackedResult struct {
	RunID          string
	Status         Status
	Output, Reason Packed
	Errors         []*packedFault
	Halt           *packedFault
	Usage          Usage
	Undone         int
	History        []packedAttempt
	Log            []packedEntry
	Variables      []Packed
}

// PackResult packs r.
func (c *Codec) PackResult(r *Result) *PackedResult {
	p := &PackedResult{
		RunID: r.RunID, Status: r.Status, Output: c.pack(r.Output), Reason: c.packText(r.Reason), Halt: c.packFault(r.Halt), Usage: r.Usage, Undone: r.Undone,
		History: c.packHistory(r.History), Log: c.packLog(r.plan, &r.log), Variables: c.packScope(r.variables),
	}
	for i := range r.Errors {
		p.Errors = append(p.Errors, c.packFault(&r.Errors[i]))
	}
	return p
}

// UnpackResult returns the result of a run of plan.
func (c *Codec) UnpackResult(plan *Plan, p *PackedResult) *Result {
	r := &Result{
		RunID: p.RunID, Status: p.Status, Output: c.unpack(p.Output), Reason: c.unpackText(p.Reason), Halt: c.unpackFault(plan, p.Halt), Usage: p.Usage, Undone: p.Undone,
		History: c.unpackHistory(plan, p.History), plan: plan, variables: c.unpackScope(plan.Root, p.Variables),
	}
	c.unpackLog(plan, p.Log, &r.log)
	for _, fault := range p.Errors {
		if p.Halt != nil && slices.Equal(fault.Path, p.Halt.Path) && slices.Equal(fault.Failure.Message, p.Halt.Failure.Message) {
			r.Errors = append(r.Errors, *r.Halt) // one failure, not two alike
		} else {
			r.Errors = append(r.Errors, *c.unpackFault(plan, fault))
		}
	}
	return r
}

// Unfinished returns the result of a run whose walker has given none, as it is
// still waiting or was cut off. Its only records are those of the waiting tasks.
func (p *Plan) Unfinished(runID string, status Status, reason string, waiting []Path) *Result {
	r := &Result{RunID: runID, Status: status, Output: starlark.None, Reason: reason, plan: p, variables: newFlowScope(p.Root.variables)}
	for _, at := range waiting {
		r.log.addDetail(&detail{Record: Record{Path: at, Status: Waiting, Output: starlark.None}})
	}
	return r
}

// A PackedEvent is an [Event] without its [LoopCount].
type PackedEvent struct {
	Kind           EventKind
	Status         Status
	Path           PackedPath
	Attempt, Count int
	Wait           time.Duration
	Text, Output   Packed
	Failure        *PackedFailure
	Usage          Usage
}

// PackEvent packs e.
func (c *Codec) PackEvent(e *Event) *PackedEvent {
	return &PackedEvent{e.Kind, e.Status, e.Path.Pack(), e.Attempt, e.Count, e.Wait, c.packText(e.Text), c.pack(e.Output), c.packFailure(e.Failure), e.Usage}
}

// UnpackEvent returns an event of a run of plan.
func (c *Codec) UnpackEvent(plan *Plan, p *PackedEvent) *Event {
	return &Event{
		Kind: p.Kind, Status: p.Status, Path: p.Path.Unpack(plan), Attempt: p.Attempt, Count: p.Count, Wait: p.Wait,
		Text: c.unpackText(p.Text), Output: c.unpack(p.Output), Failure: c.unpackFailure(p.Failure), Usage: p.Usage,
	}
}
