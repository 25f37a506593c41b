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
	w.plans.size, w.runs.size = 64, 16
	w.programs.size, w.programs.close = 64, transport.Compiled.Close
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

// runState is what the calls of one run on this worker share.
type runState struct {
	codecs codecs
	tokens ledger
}

// serve runs an activity's work on the compiled program, with heartbeats.
func (w *Worker) serve(ctx context.Context, p program, work func(transport.Compiled) error) (err error) {
	w.calls.Add(1)
	defer w.calls.Done()
	defer transport.CatchCodecError(&err)
	defer keepBeating(ctx)()
	compiled, release, err := w.programs.get(string(p.Bundle), func() (transport.Compiled, error) { return w.load(ctx, p) })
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

func (w *Worker) load(ctx context.Context, p program) (_ transport.Compiled, err error) {
	defer func() {
		if err != nil {
			err = temporal.NewApplicationError("a worker cannot load the script: "+w.secrets.Mask(err.Error()), refusedError)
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
		return nil, errors.New("it builds another graph from the same sources: run the same version of Starflow everywhere")
	}
	// Every run of the same sources shares its rate limits, as in one process.
	sources := sha256.New()
	for _, source := range bundle.Sources {
		fmt.Fprintf(sources, "%x", sha256.Sum256(source.Text))
	}
	for i, limit := range compiled.RateLimits() {
		name := fmt.Sprintf("rates/%x/%d-%d-%d", sources.Sum(nil), i, limit.Count, limit.Per)
		limit.Shared = newPacer(limit, w.storage, name).wait
	}
	return compiled, nil
}

// limits are those of a worker's that the walker applies.
type limits struct{ Tasks, ValueSize int }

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
		run, release, _ := w.runs.get(fmt.Sprintf("%s %p", r.Run, compiled.Secrets()), func() (*runState, error) {
			codecs := newCodecs(w.storage, r.Run, compiled.Secrets(), w.compiler.LookupEnv)
			codecs.CacheSize, codecs.masked.CacheSize = 128<<20, 1<<20
			return &runState{codecs: codecs, tokens: ledger{storage: w.storage, name: folder(r.Run) + "/tokens"}}, nil
		})
		defer release()
		run.codecs.hide(r.Secrets)
		said := &transcript{codec: run.codecs.masked}
		around := &transport.Surroundings{Observe: said.observe, Say: said.say, Spend: run.tokens.add, MaxTokens: r.MaxTokens}
		var outcome *transport.PackedOutcome
		compiled.Serve(ctx, around, func(host engine.Host) {
			call := decode[*transport.PackedCall](run.codecs.Codec, input)
			outcome = run.codecs.RunCall(ctx, host, compiled.Plan(), engine.Options{RunID: r.Run, MaxTasks: r.MaxTasks}, call)
		})
		if cause := context.Cause(ctx); outcome.Failure != nil && cause != nil && !unwanted(cause) {
			return fmt.Errorf("its worker had to stop it: %v", cause) //nolint:errorlint // it must not pass for a cancellation
		}
		output = encode(run.codecs.Codec, callReply{*outcome, said.notes(), newIn(compiled.Secrets().Names(), r.Secrets)}, largestCall)
		return nil
	})
	return output, err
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
	t.lines = append(t.lines, note{Level: e.Level, Text: []byte(e.Text), Path: new(transport.PackPath(e.Path)), Attempt: e.Attempt})
}

func (t *transcript) observe(e *engine.Event) {
	const mostEvents = 200
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events[max(len(t.events)+1-mostEvents, 0):], *e)
}

func (t *transcript) notes() (notes []note) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.events {
		notes = append(notes, note{Event: t.codec.PackEvent(&t.events[i])})
	}
	return append(notes, t.lines...)
}
