package temporal

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/transport"
	"github.com/starflow-lang/starflow/lang/value"
)

// A callReply is the output of an activity, which takes and gives plain bytes, since
// the size of its payloads shows in what it costs the server. A failure of the user's code is one
// too, so that Temporal does not retry it.
type callReply struct {
	transport.PackedOutcome
	Notes   []note   `json:",omitempty"`
	Secrets []string `json:",omitempty"` // those that the request did not name
}

const (
	heartbeatTimeout = 10 * time.Second
	// mostTries bounds the workers that one call may take down with it.
	mostTries = 5
	forever   = 20 * 365 * 24 * time.Hour
)

func (h *host) Call(c *engine.Call) *engine.Outcome {
	outcome := h.call(c, activityID(c))
	if outcome.Failure == nil || outcome.Failure.Kind != engine.Pending {
		return outcome
	}
	if c.Answer = h.awaitAnswer(c.Path, outcome.Failure.Message); c.Answer == nil {
		return interrupted()
	}
	return h.call(c, activityID(c)+" answered")
}

func interrupted() *engine.Outcome {
	return &engine.Outcome{Failure: &engine.Failure{Kind: engine.Interrupted, Message: "cancelled"}}
}

func (h *host) call(c *engine.Call, id string) *engine.Outcome {
	if h.events > lastEvent && !h.detached {
		return &engine.Outcome{Failure: engine.AsFailure(fmt.Errorf(
			"history %w: the retries of one task, or the members of one team, have filled a Temporal workflow's history", value.ErrLimit))}
	}
	tries := mostTries
	if c.Role == engine.RoleBody && c.Step.Task.MaxRetries == 0 && c.Code().Traits().Kind != engine.CodeApproval {
		tries = 1
	}
	var output []byte
	var err error
	ran := h.inTurn(c.Role == engine.RoleBody, func() {
		h.running = append(h.running, c)
		input := encode(h.Codec(), h.Codec().PackCall(c), largestCall)
		err = h.activity(id, tries, callActivity, h.program, []byte(input)).Get(h.ctx, &output)
		h.running = without(h.running, c)
	})
	outcome := interrupted()
	if err != nil {
		outcome.Failure = lost(err, tries)
		outcome.Effected = true // Nothing says how far the activity got.
	} else if ran {
		reply := decode[callReply](h.Codec(), output)
		h.learn(reply.Secrets)
		h.notes, outcome = append(h.notes, reply.Notes...), h.Codec().UnpackOutcome(c, &reply.PackedOutcome)
	}
	if outcome.Failure != nil && h.Cancelled() {
		outcome.Failure = interrupted().Failure
	}
	return outcome
}

// inTurn runs work once the workflow may have another activity, and if counted
// once the run may have another task. It reports false if the strand is cancelled first.
func (h *host) inTurn(counted bool, work func()) (ran bool) {
	within := func(places workflow.Semaphore, work func()) {
		if !h.Cancelled() && places.Acquire(h.ctx, 1) == nil {
			work()
			places.Release(1)
		}
	}
	pend := func() { within(h.pending, func() { work(); ran = true }) }
	if counted && h.slots != nil {
		within(h.slots, pend)
	} else {
		pend()
	}
	return ran
}

// activity starts an activity, which Temporal tries again only if its worker is
// lost or cannot serve it.
func (h *host) activity(id string, tries int, name string, inputs ...any) workflow.Future {
	h.events += activityEvents
	return workflow.ExecuteActivity(workflow.WithActivityOptions(h.ctx, workflow.ActivityOptions{
		ActivityID: id, ScheduleToCloseTimeout: forever, HeartbeatTimeout: heartbeatTimeout, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumAttempts: int32(tries)},
	}), name, inputs...)
}

// lost is the failure of a call that gave no outcome.
func lost(err error, tries int) *engine.Failure {
	failure := &engine.Failure{Kind: engine.Permanent, Message: causeOf(err)}
	if _, timedOut := errors.AsType[*temporal.TimeoutError](err); timedOut {
		failure.Message = "its worker was lost"
		failure.Cause = engine.ErrTimedOut // The task was cut off.
	}
	if tries == 1 {
		failure.Message += "; it allows no retries and may have taken effect, so it was not run again"
	} else {
		failure.Message += fmt.Sprintf(" (on the last of %d tries)", tries)
	}
	return failure
}

// activityID is the call's path, and what tells it from the other calls there.
func activityID(c *engine.Call) string {
	id := c.String()
	if c.Role != engine.RoleBody {
		id += " " + c.Role.String()
	}
	if c.Index > 0 {
		id += fmt.Sprint(" ", c.Index)
	}
	if c.Attempt > 1 {
		id += fmt.Sprint(" #", c.Attempt)
	}
	return brief("/" + id)
}

// brief cuts a text to what Temporal takes as an id. Different texts stay different.
func brief(text string) string {
	const longest, kept = 200, 170
	if len(text) <= longest {
		return strings.ToValidUTF8(text, "?")
	}
	return fmt.Sprintf("%s… %.8x", strings.ToValidUTF8(text[:kept], ""), sha256.Sum256([]byte(text)))
}
