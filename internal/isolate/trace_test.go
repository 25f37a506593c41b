package isolate_test

import (
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/starflow-lang/starflow"
)

func TestOpenSpansCountAgainstTheTransferLimit(t *testing.T) {
	t.Parallel()
	recorder := tracetest.NewSpanRecorder()
	prog := isolated(t, `
wait = task(lambda ctx: time.sleep(60), name = "n" * 20000)
main = workflow([loop(wait, over = range(200), parallel = True, max_workers = 200)])`,
		starflow.Isolated(starflow.Isolation{Memory: 256 << 20, Transfer: 2 << 20}),
		starflow.Trace(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))))
	_, err := prog.Run(t.Context())
	wantLimit(t, err, "transfer")
	started := len(recorder.Started())
	if started < 3 || started > 100 || len(recorder.Ended()) != started {
		t.Errorf("%d spans started, and %d ended", started, len(recorder.Ended()))
	}
}
