package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/starflow-lang/starflow/lang/value"
)

// A WaitKind says what a step waits for. It is also the [CodeKind] of the step's body.
type WaitKind string

// The kinds of wait.
const (
	WaitApproval WaitKind = "approval"
	WaitAsk      WaitKind = "ask"
	WaitSignal   WaitKind = "signal"
	WaitSleep    WaitKind = "sleep"
)

// WaitKind returns what a body of this kind waits for, or "" if it is no wait.
func (k CodeKind) WaitKind() WaitKind {
	switch kind := WaitKind(k); kind {
	case WaitApproval, WaitAsk, WaitSignal, WaitSleep:
		return kind
	}
	return ""
}

// IsQuestion reports whether a person answers a wait of this kind.
func (k WaitKind) IsQuestion() bool { return k == WaitApproval || k == WaitAsk }

// Reason says why a run is waiting, if its first wait is of this kind.
func (k WaitKind) Reason() string {
	const prefix = "the run is waiting for "
	switch k {
	case WaitAsk:
		return prefix + "an answer"
	case WaitSignal:
		return prefix + "a signal"
	case WaitSleep:
		return prefix + "the end of a sleep"
	}
	return prefix + "an approval"
}

// LongestNap is the longest sleep that a process stays for, unless it is told otherwise.
const LongestNap = time.Minute

// A Wait is what a step needs before it can end. The step's body is called twice.
// The first call fails as [Pending], and describes the wait. The second has the
// [Answer], and gives the step's output or its failure.
type Wait struct {
	Kind WaitKind
	// Message is the question, or else says in words what is awaited.
	Message string
	// Names are the signals of which the first to come ends the wait.
	Names []string `json:",omitempty"`
	// Schema is the JSON Schema that the answer to an ask must fit, or nil.
	Schema json.RawMessage `json:",omitempty"`
	// Deadline is when the wait ends by itself, or zero.
	Deadline time.Time `json:",omitzero"`
	// Length is the time from the wait's start to its deadline, unless the script gave the deadline itself.
	Length time.Duration `json:",omitempty"`
}

// An Answer settles a wait.
type Answer struct {
	Question string    `json:"-"` // the message that was answered
	Approved bool      `json:"approved"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Comment  string    `json:"comment,omitempty"`
	// Value is the answer to an ask, or what a signal carried. Nil stands for null.
	Value json.RawMessage `json:"value,omitempty"`
	// Signal is the name of the signal that came.
	Signal string `json:"signal,omitempty"`
	// TimedOut says that the deadline came first.
	TimedOut bool `json:"timed_out,omitempty"`
}

// MapText returns a copy of w, which may be nil, with each text replaced by what f gives for it.
func (w *Wait) MapText(f func(string) string) *Wait {
	if w == nil {
		return nil
	}
	mapped := *w
	mapped.Message = f(w.Message)
	mapped.Names = nil
	for _, name := range w.Names {
		mapped.Names = append(mapped.Names, f(name))
	}
	if w.Schema != nil {
		mapped.Schema = json.RawMessage(f(string(w.Schema)))
	}
	return &mapped
}

// The limits on what is sent to a run.
const (
	// MaxValueSize bounds the bytes of JSON in an answer or a signal.
	MaxValueSize = 1 << 20
	// MaxSignalName bounds the bytes of a signal's name.
	MaxSignalName = 256
)

// The errors of a value or a name that a run will not take.
var (
	ErrBadValue = errors.New("the value is refused")
	ErrTooLarge = errors.New("the value is too large")
)

// CheckValue says why text cannot settle a wait with that schema, which may be nil.
func CheckValue(text, schema json.RawMessage) error {
	if len(text) > MaxValueSize {
		return fmt.Errorf("%w: it has %d bytes, and may have %d", ErrTooLarge, len(text), MaxValueSize)
	}
	if _, err := value.ParseJSON(string(text)); err != nil {
		return fmt.Errorf("%w: it is not JSON: %w", ErrBadValue, err)
	}
	if schema == nil {
		return nil
	}
	var parsed jsonschema.Schema
	if err := json.Unmarshal(schema, &parsed); err != nil {
		return err
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		return err
	}
	var instance any
	err = json.Unmarshal(text, &instance)
	if err == nil {
		err = resolved.Validate(instance)
	}
	if err == nil {
		return nil
	}
	cause := strings.NewReplacer("validating root: ", "", "validating ", "", "<invalid reflect.Value>", "null")
	return fmt.Errorf("%w: it does not fit the schema: %.300s", ErrBadValue, cause.Replace(err.Error()))
}

// CheckSignalName says why a signal cannot have that name.
func CheckSignalName(name string) error {
	if name == "" || len(name) > MaxSignalName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		const rule = "got the signal name %.60q, want 1 to %d bytes of text with no control character"
		return fmt.Errorf(rule, name, MaxSignalName)
	}
	return nil
}

// A nap is a wait that a strand sees out in its process.
type nap struct {
	step    *Step
	message string
	began   time.Time
}

// wait runs a step that waits. Unless its host settles the wait, or the run may
// see it out in this process, the strand ends as waiting.
func (s *strand) wait(step *Step) End {
	began := s.host.Now()
	outcome := s.host.Call(s.prepare(step, RoleBody, 1))
	wait := outcome.Wait
	if wait == nil {
		return s.endWait(step, began, outcome)
	}
	if !s.seesOut(step, wait) {
		return s.endWait(step, began, s.standBy(step, outcome))
	}
	n := nap{step: step, message: wait.Message, began: began}
	if s.host.Await(wait.Deadline, step.mayYield) {
		s.nap = new(n)
		return waiting
	}
	return s.wake(&n)
}

// standBy returns the outcome of a wait that is settled while other branches are
// still at work. Otherwise it returns pending, which began the wait.
func (s *strand) standBy(step *Step, pending *Outcome) *Outcome {
	recorder, isRecorded := s.host.(Recorder)
	if !isRecorded || !s.run.Resumable || s.run.Abandoned || step.inEnding {
		return pending
	}
	answer := recorder.StandBy(s.path(step), pending.Wait)
	if answer == nil && s.cancelled() {
		return &Outcome{Failure: Interruption()}
	}
	if answer == nil {
		return pending
	}
	c := s.prepare(step, RoleBody, 1)
	c.Answer = answer
	return s.host.Call(c)
}

// seesOut reports whether the strand stays in this process until a wait's deadline.
func (s *strand) seesOut(step *Step, wait *Wait) bool {
	switch {
	case wait.Deadline.IsZero():
		return false
	case !s.run.Resumable:
		return true
	case wait.Kind != WaitSleep:
		return false
	}
	return step.inEnding || wait.Deadline.Sub(s.host.Now()) <= s.run.LongestNap
}

// wake ends a wait whose deadline has come, unless the strand was woken to be cancelled.
func (s *strand) wake(n *nap) End {
	if s.cancelled() {
		return s.endWait(n.step, n.began, &Outcome{Failure: Interruption()})
	}
	c := s.prepare(n.step, RoleBody, 1)
	c.Answer = &Answer{Question: n.message, At: s.host.Now(), TimedOut: true}
	return s.endWait(n.step, n.began, s.host.Call(c))
}

func (s *strand) endWait(step *Step, began time.Time, outcome *Outcome) End {
	at := s.path(step)
	failure := outcome.Failure
	if s.run.keepsHistory {
		s.run.remember(Attempt{Path: at, Number: 1, Began: began, Output: outcome.Value, Failure: failure})
	}
	s.Worked = s.Worked || failure == nil || failure.Kind != Parked
	if failure == nil {
		return s.taskCompleted(step, outcome, 0)
	}
	s.Usage.Add(outcome.Usage)
	record := Record{Path: at, Failure: failure, Usage: outcome.Usage, Wait: outcome.Wait}
	return s.taskFailed(LogEntry{Record: record, Original: true})
}

// goOnAfterNap runs the rest of a branch that gave its worker back at a wait.
func (w *worker) goOnAfterNap(host Host) End {
	n := w.nap
	w.nap = nil
	w.host = host
	w.forkHost = host
	w.beganHalted = w.beganHalted || w.fork.isHalted()
	e := w.wake(n)
	for step := n.step; e == goOn && step != w.fork.step; step = step.Parent {
		e = w.sequence(step.following)
	}
	return e
}

// isAtTopOfBranch reports whether nothing but plain choices lie between a step and
// a concurrent fork. All that is left of such a branch follows from the step.
func (s *Step) isAtTopOfBranch() bool {
	above := s.Parent
	for above.Kind == KindWhen || above.Kind == KindRoute {
		above = above.Parent
	}
	return above.Fork != nil && above.Fork.Concurrent
}

// waitingFor says why a run that has ended with this log is waiting.
func (s *strand) waitingFor() string {
	for entry := range s.log.All(s.run.plan) {
		if entry.Wait != nil {
			return entry.Wait.Kind.Reason()
		}
	}
	return WaitApproval.Reason()
}
