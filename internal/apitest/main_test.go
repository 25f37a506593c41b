// These tests use the root package as a host does.
package apitest_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

func TestMain(m *testing.M) {
	starflow.ServeIsolated(journal.Reopen)
	goleak.VerifyTestMain(m)
}

// compile returns a program that is closed when the test ends.
func compile(t testing.TB, src string, options ...starflow.Option) *starflow.Program {
	t.Helper()
	prog, err := starflow.Compile("flow.star", src, options...)
	if err != nil {
		t.Fatalf("%v\n%s", err, src)
	}
	t.Cleanup(prog.Close)
	return prog
}

func resultJSON(t testing.TB, result *starflow.Result) []byte {
	t.Helper()
	text, err := result.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return text
}
