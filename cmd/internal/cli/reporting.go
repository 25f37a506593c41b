package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/otlp"
)

// Reporting is who else hears of runs: a webhook, and a collector of traces.
// Neither can change how a run ends.
type Reporting struct {
	// Linger, unless it is nil, tells other processes that a run's result is yet to be posted.
	Linger func(runID string) (done func(), err error)

	lingering sync.Map // each done, by its run's id
	address   *string  // of the webhook; an empty one is a mistake, such as an unset variable
	console   *Console
	traces    *otlp.Provider
	posted    chan struct{} // closed once the last result has been posted
}

// AddFlags defines --webhook.
func (r *Reporting) AddFlags(flags *pflag.FlagSet) {
	flags.Func("webhook", "post the result as JSON to `URL` when the run ends", func(address string) error {
		r.address = &address
		return nil
	})
}

// Open returns the context and the options for a program whose runs are to be
// reported. Unless it fails, Close must follow.
func (r *Reporting) Open(ctx context.Context, access *Access, console *Console) (_ context.Context, options []starflow.Option, err error) {
	r.console = console
	if r.address != nil {
		hook, err := starflow.NewWebhook(*r.address, starflow.AllowPrivateHosts(access.AllowedHosts...), starflow.WithContext(ctx))
		if err != nil {
			return ctx, nil, fmt.Errorf("--webhook: %w", err)
		}
		options = append(options, starflow.OnRecorded(r.linger), starflow.OnResult(func(result *starflow.Result) { r.post(ctx, hook, result) }))
	}
	// These variables are often set for every program on a machine, so they must not stop a run.
	if r.traces, err = otlp.FromEnvironment(); err != nil {
		console.Say("warn: no traces are sent: " + err.Error())
	}
	if r.traces == nil {
		return ctx, options, nil
	}
	if otlp.IsTrue("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") {
		options = append(options, starflow.TraceMessages())
	}
	return otlp.Inherit(ctx), append(options, starflow.Trace(r.traces)), nil
}

// Close waits until all has been sent, and warns of what could not be.
func (r *Reporting) Close(ctx context.Context) {
	if r.traces != nil {
		if err := r.traces.Close(ctx); err != nil {
			r.console.Say("warn: traces: " + err.Error())
		}
	}
	if r.posted != nil {
		<-r.posted
	}
}

func (r *Reporting) linger(runID string) {
	if r.Linger == nil {
		return
	}
	if done, err := r.Linger(runID); err == nil { // the post does not depend on it
		r.lingering.Store(runID, done)
	}
}

// post sends a result in the background, after those before it.
func (r *Reporting) post(ctx context.Context, hook *starflow.Webhook, result *starflow.Result) {
	earlier, posted := r.posted, make(chan struct{})
	r.posted = posted
	body, err := result.MarshalJSON()
	go func() {
		defer close(posted)
		if done, lingers := r.lingering.LoadAndDelete(result.RunID); lingers {
			defer done.(func())()
		}
		if earlier != nil {
			<-earlier
		}
		if err == nil {
			err = deliver(ctx, hook, body)
		}
		if err != nil {
			r.console.Say(fmt.Sprintf("warn: the webhook did not get the result of run %s: %v", result.RunID, err))
		}
	}()
}

// deliver makes one attempt even if ctx has ended, so that a cancelled run is reported too.
func deliver(ctx context.Context, hook *starflow.Webhook, body []byte) error {
	const lastWait = 4 * time.Second
	for wait := time.Second; ; wait *= 2 {
		err := hook.Post(context.WithoutCancel(ctx), body)
		if !errors.Is(err, starflow.ErrUnavailable) || wait > lastWait {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}
