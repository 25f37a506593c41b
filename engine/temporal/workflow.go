package temporal

import (
	"errors"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/transport"
)

// An execution is one workflow: what all of its strands share.
//
// It reads and writes the shared storage, which is safe to replay, since a name
// there is the digest of what it holds. A fault of the storage panics, so Temporal
// tries the workflow task again, perhaps on another worker.
type execution struct {
	*request
	codecs codecs
	plan   *engine.Plan

	events     int // no fewer than its history has, once all that it began has ended
	strands    int // that are not waiting for a fork
	childCount int // how many it has started
	pending    workflow.Semaphore
	slots      workflow.Semaphore // for MaxParallel, or nil

	notes    []note
	running  []*engine.Call
	asleep   int // timers and other work that will end without an answer
	children []*child
	waits    []*openWait
}

// execute runs body as the first strand of a workflow, and returns the workflow's output.
func (w *Worker) execute(ctx workflow.Context, r *request, body func(*host) (ending, error)) (transport.Packed, error) {
	x := &execution{
		request: r,
		codecs:  newCodecs(w.storage, r.Run, &w.secrets, w.compiler.LookupEnv),
		strands: 1,
		pending: workflow.NewSemaphore(ctx, mostPending),
	}
	if r.MaxParallel > 0 {
		x.slots = workflow.NewSemaphore(ctx, int64(r.MaxParallel))
	}
	x.codecs.hide(r.Secrets)
	if err := x.listen(ctx); err != nil {
		return nil, err
	}
	var output transport.Packed
	var err error
	withoutDeadline(ctx, func() {
		var end ending
		end, err = body(&host{execution: x, ctx: ctx, fork: &fork{}})
		if err != nil {
			return
		}
		end.Notes = encodeBulk(x.codec(), x.notes)
		end.Secrets = x.Secrets
		output = encodeBulk(x.codec(), end)
	})
	return output, err
}

func (x *execution) codec() *transport.Codec { return x.codecs.Codec }

// learn takes in the names of secrets that a call or a child has read.
func (x *execution) learn(secrets []string) {
	x.codecs.hide(secrets)
	x.Secrets = append(slices.Clip(x.Secrets), newIn(secrets, x.Secrets)...)
}

// newIn returns the names that are not known. It reuses the memory of names.
func newIn(names, known []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(known, name) })
}

func (x *execution) options() engine.Options {
	return engine.Options{
		RunID:        x.Run,
		Timeout:      x.Timeout,
		MaxTasks:     x.MaxTasks,
		MaxValueSize: x.MaxValueSize,
		Observed:     true,
		Delegates:    true,
	}
}

// run is the workflow of a run. It closes as completed, failed or cancelled, as the run did.
func (w *Worker) run(ctx workflow.Context, r *request) (transport.Packed, error) {
	var status engine.Status
	var reason string
	r.Version = walkerVersion(ctx)
	output, err := w.execute(ctx, r, func(h *host) (ending, error) {
		// A worker that cannot run the script should say so before any step runs.
		var most limits
		if err := h.activity("compile", 3, compileActivity, r.program).Get(ctx, &most); err == nil {
			r.MaxTasks = min(r.MaxTasks, most.Tasks)
			r.MaxValueSize = min(r.MaxValueSize, most.ValueSize)
		} else if !h.Cancelled() {
			return ending{}, temporal.NewNonRetryableApplicationError(causeOf(err), refusedError, nil)
		}
		h.plan = w.plan(h.codec(), r.Plan)
		options := h.options()
		options.Variables = h.codec().UnpackEntries(r.Variables)
		result := h.plan.Run(h, options)
		status = result.Status
		reason = brief(w.secrets.Mask(result.Reason))
		return ending{Result: h.codecs.masked.PackResult(result)}, nil
	})
	switch {
	case err != nil || status == engine.Completed:
		return output, err
	case status == engine.Cancelled && ctx.Err() != nil:
		return nil, temporal.NewCanceledError(output)
	case reason == "":
		reason = "the run reached its end, past failures"
	}
	return nil, temporal.NewNonRetryableApplicationError(reason, failedError, nil, output)
}

// walkerVersion returns the version in the run's history, and puts the latest into a new one.
func walkerVersion(ctx workflow.Context) engine.Version {
	version := workflow.GetVersion(ctx, walkerChange, workflow.DefaultVersion, workflow.Version(engine.LatestVersion))
	return max(engine.Version(version), engine.FirstVersion)
}

// part is the workflow of a part of a run. It completes even if it is cancelled,
// so that its parent gets the report.
func (w *Worker) part(ctx workflow.Context, r *request) (transport.Packed, error) {
	if r.Version > engine.LatestVersion {
		panic("the run began on a later version of Starflow") // Temporal tries again, perhaps on another worker.
	}
	return w.execute(ctx, r, func(h *host) (ending, error) {
		h.plan = w.plan(h.codec(), r.Plan)
		part := h.codec().UnpackPart(h.plan, decode[*transport.PackedPart](h.codec(), r.Part))
		report := h.plan.RunPart(h, h.options(), part)
		return ending{Report: h.codec().PackReport(h.plan, report)}, nil
	})
}

func (w *Worker) plan(c *transport.Codec, packed transport.Packed) *engine.Plan {
	unpack := func() (*engine.Plan, error) { return c.UnpackPlan(packed), nil }
	plan, release, _ := w.plans.get(string(packed), unpack)
	release()
	return plan
}

// causeOf returns the text of an error without the SDK's wrapping.
func causeOf(err error) string {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return failure.Message()
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// withoutDeadline runs work with the SDK's deadlock detector paused. The detector
// fails a workflow that computes for a second, as the walker may on large values.
// The SDK pauses it only around a data converter, so work poses as one.
func withoutDeadline(ctx workflow.Context, work func()) {
	paused := workflow.DataConverterWithoutDeadlockDetection(worksAsConverter{work: work})
	_, _ = paused.(workflow.ContextAware).WithWorkflowContext(ctx).ToPayload(nil)
}

type worksAsConverter struct {
	converter.DataConverter
	work func()
}

func (w worksAsConverter) ToPayload(any) (*commonpb.Payload, error) {
	w.work()
	return nil, nil
}
