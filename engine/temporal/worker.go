package temporal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/transport"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Worker is Starflow's workflows and activities, for a Temporal worker to run.
type Worker struct {
	compiler transport.Compiler
	storage  engine.Storage
	secrets  value.Secrets // those that its workflows have seen

	plans    cache[*engine.Plan]
	programs cache[transport.Compiled]
	runs     cache[*runState]
	calls    sync.WaitGroup
}

// NewWorker returns a worker that runs any script with what compiler grants.
func NewWorker(compiler transport.Compiler, storage engine.Storage) *Worker {
	w := &Worker{compiler: compiler, storage: storage}
	w.plans.size = 64
	w.runs.size = 16
	w.programs.size = 64
	w.programs.close = transport.Compiled.Close
	return w
}

// A Registry is a [worker.Worker], or the SDK's test environment.
type Registry interface {
	RegisterWorkflowWithOptions(any, workflow.RegisterOptions)
	RegisterActivityWithOptions(any, activity.RegisterOptions)
}

// Register adds the workflows and activities, whose names start with "starflow.".
func (w *Worker) Register(r Registry) {
	r.RegisterWorkflowWithOptions(w.run, workflow.RegisterOptions{Name: runWorkflow})
	r.RegisterWorkflowWithOptions(w.part, workflow.RegisterOptions{Name: partWorkflow})
	r.RegisterActivityWithOptions(w.compile, activity.RegisterOptions{Name: compileActivity})
	r.RegisterActivityWithOptions(w.claim, activity.RegisterOptions{Name: claimActivity})
	r.RegisterActivityWithOptions(w.call, activity.RegisterOptions{Name: callActivity})
}

// Close waits for the activities that are running, and releases what scripts have
// opened. Call it once the Temporal worker has stopped.
func (w *Worker) Close() {
	w.calls.Wait()
	w.programs.clear()
}

const heartbeatInterval = time.Second

// WorkerOptions returns the options that suit a Temporal worker for Starflow.
// Cancellation arrives with a heartbeat, which the SDK otherwise sends every 8 s.
func WorkerOptions() worker.Options {
	return worker.Options{MaxHeartbeatThrottleInterval: heartbeatInterval}
}

// A runState is what the calls of one run on this worker share.
type runState struct {
	codecs codecs
	tokens ledger
	cost   ledger
	shared sync.Map
}

// serve runs an activity's work on the compiled program, with heartbeats.
func (w *Worker) serve(ctx context.Context, p program, work func(transport.Compiled) error) (err error) {
	w.calls.Add(1)
	defer w.calls.Done()
	defer transport.CatchCodecError(&err)
	stopBeating := keepBeating(ctx)
	defer stopBeating()
	load := func() (transport.Compiled, error) { return w.load(ctx, p) }
	compiled, release, err := w.programs.get(string(p.Bundle), load)
	if err != nil {
		return err
	}
	defer release()
	return work(compiled)
}

func keepBeating(ctx context.Context) (stop func()) {
	ended := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-time.After(heartbeatInterval / 2):
				activity.RecordHeartbeat(ctx)
			case <-ended:
				return
			}
		}
	})
	return func() {
		close(ended)
		beating.Wait()
	}
}

// load compiles a run's script, and refuses it if its graph is not the client's.
func (w *Worker) load(ctx context.Context, p program) (_ transport.Compiled, err error) {
	defer func() {
		if err != nil {
			message := "a worker cannot load the script: " + w.secrets.Mask(err.Error())
			err = temporal.NewApplicationError(message, refusedError)
		}
	}()
	defer transport.CatchCodecError(&err)
	bundle := newCodecs(w.storage, p.Run, &w.secrets, w.compiler.LookupEnv).UnpackBundle(p.Bundle)
	compiled, err := w.compiler.Compile(ctx, bundle)
	if err != nil {
		return nil, err
	}
	if compiled.Plan().Fingerprint() != bundle.Fingerprint {
		compiled.Close()
		return nil, errors.New("it builds another graph from the same sources: " +
			"run the same version of Starflow everywhere")
	}
	w.shareRateLimits(bundle, compiled.RateLimits())
	return compiled, nil
}

// shareRateLimits has every run of the same sources keep to the same limits, as in one process.
func (w *Worker) shareRateLimits(bundle *transport.Bundle, limits []*engine.RateLimit) {
	sources := sha256.New()
	for _, source := range bundle.Sources {
		fmt.Fprintf(sources, "%x", sha256.Sum256(source.Text))
	}
	for i, limit := range limits {
		name := fmt.Sprintf("rates/%x/%d-%d-%d", sources.Sum(nil), i, limit.Count, limit.Per)
		limit.Shared = newPacer(limit, w.storage, name).wait
	}
}

// limits are those of a worker's that the walker applies.
type limits struct {
	Tasks     int
	ValueSize int
}

// compile is the first activity of a run.
func (w *Worker) compile(ctx context.Context, p program) (most limits, err error) {
	if _, err := w.storage.Read(requestName(p.Run)); err != nil {
		return most, fmt.Errorf("a worker does not reach the same shared storage as the client: %w", err)
	}
	err = w.serve(ctx, p, func(compiled transport.Compiled) error {
		most.Tasks, most.ValueSize = compiled.Limits()
		return nil
	})
	return most, err
}

// call is the activity that runs user code.
func (w *Worker) call(ctx context.Context, r program, input []byte) (output []byte, err error) {
	err = w.serve(ctx, r, func(compiled transport.Compiled) error {
		run, release := w.runState(r.Run, compiled.Secrets())
		defer release()
		run.codecs.hide(r.Secrets)
		said := &transcript{codec: run.codecs.masked}
		around := &transport.Surroundings{
			Observe:      said.observe,
			Say:          said.say,
			Spend:        run.tokens.add,
			MaxTokens:    r.MaxTokens,
			Pay:          run.cost.add,
			MaxCost:      r.MaxCost,
			Replies:      replyCache{w.storage},
			CacheAge:     r.CacheAge,
			CountRequest: requestCounter(w.storage, r.Run),
			Shared:       &run.shared,
		}
		var outcome *transport.PackedOutcome
		compiled.Serve(ctx, around, func(host engine.Host) {
			call := decode[*transport.PackedCall](run.codecs.Codec, input)
			options := engine.Options{RunID: r.Run, MaxTasks: r.MaxTasks}
			outcome = run.codecs.RunCall(ctx, host, compiled.Plan(), options, call)
		})
		if cause := context.Cause(ctx); outcome.Failure != nil && cause != nil && !unwanted(cause) {
			// The cause is not wrapped, so that it cannot pass for a cancellation.
			return errors.New("its worker had to stop it: " + cause.Error())
		}
		reply := callReply{
			PackedOutcome: *outcome,
			Notes:         said.notes(),
			Secrets:       newIn(compiled.Secrets().Names(), r.Secrets),
		}
		output = encode(run.codecs.Codec, reply, largestCall)
		return nil
	})
	return output, err
}

// runState returns a run's state for one compiled program, which owns the secrets.
func (w *Worker) runState(run string, secrets *value.Secrets) (state *runState, release func()) {
	state, release, _ = w.runs.get(fmt.Sprintf("%s %p", run, secrets), func() (*runState, error) {
		codecs := newCodecs(w.storage, run, secrets, w.compiler.LookupEnv)
		codecs.CacheSize = 128 << 20
		codecs.masked.CacheSize = 1 << 20
		return &runState{
			codecs: codecs,
			tokens: ledger{storage: w.storage, name: folder(run) + "/tokens"},
			cost:   ledger{storage: w.storage, name: folder(run) + "/cost"},
		}, nil
	})
	return state, release
}

// unwanted reports whether an activity's context ended because its workflow has no more use for it.
func unwanted(cause error) bool {
	_, gone := errors.AsType[*serviceerror.NotFound](cause)
	return gone || temporal.IsCanceledError(cause)
}

// A transcript is what one call prints and logs, and the last lines of its commands.
type transcript struct {
	codec *transport.Codec

	mu     sync.Mutex
	lines  []note
	events []engine.Event
}

func (t *transcript) say(e *engine.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	path := transport.PackPath(e.Path)
	t.lines = append(t.lines, note{Level: e.Level, Text: []byte(e.Text), Path: &path, Attempt: e.Attempt})
}

func (t *transcript) observe(e *engine.Event) {
	const mostEvents = 200
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.events) == mostEvents {
		t.events = t.events[1:]
	}
	t.events = append(t.events, *e)
}

func (t *transcript) notes() (notes []note) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.events {
		notes = append(notes, note{Event: t.codec.PackEvent(&t.events[i])})
	}
	return append(notes, t.lines...)
}
