package engine

import (
	"context"
	"errors"
	"slices"

	"go.starlark.net/starlark"
)

// packScope packs all that s can see, without counting that as a read. Later
// pages override earlier ones. A page that has not changed since the last call
// packs to the same reference, so many variables cost a call little.
func (c *Codec) packScope(s *scope) []Packed { return c.packVariables(s.snapshot()) }

func (c *Codec) packVariables(variables Variables) (pages []Packed) {
	const pageLength = 256
	for _, layer := range variables {
		for page := range slices.Chunk(layer, pageLength) {
			pages = append(pages, c.PackEntries(page))
		}
	}
	return pages
}

// unpackScope returns the variables as one scope of the workflow flow.
func (c *Codec) unpackScope(flow *Step, pages []Packed) *scope {
	s := newFlowScope(flow.variables)
	for _, page := range pages {
		c.eachEntry(page, func(name string, v Packed) { s.set(name, c.unpack(v), false) })
	}
	return s
}

// packReads lists the variables that an isolated scope has read from outside itself.
func (c *Codec) packReads(s *scope) (names []Packed) {
	for _, at := range s.used {
		if s.slots[at].read {
			names = append(names, c.packText(s.names[at]))
		}
	}
	return names
}

// A PackedCall is a [Call] with all that its code may read.
type PackedCall struct {
	Path                       PackedPath `json:",omitzero"`
	Role                       Role       `json:",omitzero"`
	Index, Attempt             int        `json:",omitzero"`
	Subject, Previous, Overlay Packed     `json:",omitzero"`
	Variables                  []Packed   `json:",omitzero"`
	Answer                     *Answer    `json:",omitzero"` // without its question
	Question                   Packed     `json:",omitzero"`
}

// A PackedOutcome is an [Outcome], and the variables that the code read.
type PackedOutcome struct {
	Value, Writes      Packed         `json:",omitzero"`
	Stop               bool           `json:",omitzero"`
	Failure            *PackedFailure `json:",omitzero"`
	Usage              Usage          `json:",omitzero"`
	Effected, TimedOut bool           `json:",omitzero"`
	Reads              []Packed       `json:",omitzero"`
}

// PackCall packs a call for [Codec.RunCall].
func (c *Codec) PackCall(call *Call) *PackedCall {
	p := &PackedCall{Path: call.Pack(), Role: call.Role, Index: call.Index, Attempt: call.Attempt, Subject: c.pack(call.Subject), Overlay: c.PackEntries(call.overlay)}
	if call.Answer != nil {
		p.Answer, p.Question = new(*call.Answer), c.packText(call.Answer.Question)
		p.Answer.Question = ""
	}
	if call.Role != RoleHook { // which sees only its subject
		p.Previous, p.Variables = c.pack(call.strand.previous), c.packScope(call.strand.scope)
	}
	return p
}

// RunCall makes a call of a run of plan on host, which ctx cancels. Only the
// values that the code reads are unpacked.
func (c *Codec) RunCall(ctx context.Context, host Host, plan *Plan, options Options, p *PackedCall) *PackedOutcome {
	s := &strand{run: &run{version: LatestVersion}, standing: standing{previous: starlark.None}, scope: &scope{isolated: true}}
	call := &Call{
		Path: p.Path.Unpack(plan), Role: p.Role, Index: p.Index, Attempt: p.Attempt, RunID: options.RunID,
		Subject: c.unpack(p.Subject), overlay: c.UnpackEntries(p.Overlay), strand: s,
	}
	if call.Answer = p.Answer; p.Answer != nil {
		call.Answer.Question = c.unpackText(p.Question)
	}
	var unreadable error
	if p.Role != RoleHook {
		call.OnRead = c.unpackOnRead(call, p, &unreadable)
	}
	outcome := new(Outcome)
	if constant, ok := call.Code().(*Expr); ok { // a stream, which a shape cannot hold
		outcome.Value, _ = constant.eval(call)
	} else {
		outcome = host.Call(call)
	}
	must(unreadable)

	packed := &PackedOutcome{Writes: c.PackEntries(outcome.Writes), Stop: outcome.Stop, Usage: outcome.Usage, Reads: c.packReads(s.scope)}
	if stream, ok := outcome.Value.(Stream); ok {
		packed.Value, outcome.Failure = c.packStream(ctx, stream, options.MaxTasks)
	} else {
		packed.Value = c.pack(outcome.Value)
	}
	packed.Failure = c.packFailure(outcome.Failure)
	packed.Effected = outcome.Effected
	packed.TimedOut = outcome.Failure != nil && errors.Is(outcome.Failure, ErrTimedOut)
	return packed
}

// unpackOnRead gives call its variables, each as None until the function that it
// returns is told of a read. A value that cannot be unpacked sets *unreadable,
// and stops the code with a failure that it cannot catch.
func (c *Codec) unpackOnRead(call *Call, p *PackedCall, unreadable *error) func(name string) {
	s, variables := call.strand, newFlowScope(call.Step.Flow.variables)
	s.scope.parent = variables
	unread := map[string]Packed{VarPrevious: p.Previous}
	for _, page := range p.Variables {
		c.eachEntry(page, func(name string, v Packed) {
			unread[name] = v
			variables.set(name, starlark.None, false)
		})
	}
	unpack := func(p Packed) (v starlark.Value, err error) {
		defer CatchCodecError(&err)
		return c.unpack(p), nil
	}
	read := func(name string) {
		packed, ok := unread[name]
		if !ok {
			return
		}
		delete(unread, name)
		v, err := unpack(packed)
		if err != nil {
			failed := &deferred{err: Fail(Exhausted, err)}
			failed.once.Do(func() {})
			v, *unreadable = failed, err
		}
		if name == VarPrevious {
			s.previous = v
		} else {
			variables.set(name, v, false)
		}
	}
	// A context is read with no chance of an error, so it cannot wait.
	for _, dependency := range call.Step.context {
		read(dependency.marker)
	}
	must(*unreadable)
	return read
}

// UnpackOutcome returns what came of call, and counts its code's reads as the strand's.
func (c *Codec) UnpackOutcome(call *Call, p *PackedOutcome) *Outcome {
	for _, name := range p.Reads {
		call.strand.scope.get(c.unpackText(name))
	}
	outcome := &Outcome{Value: c.unpack(p.Value), Writes: c.UnpackEntries(p.Writes), Stop: p.Stop, Failure: c.unpackFailure(p.Failure), Usage: p.Usage, Effected: p.Effected}
	if p.TimedOut {
		outcome.Failure.Cause = ErrTimedOut
	}
	return outcome
}
