package isolate_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

// errUnserved is what isolation comes to in an executable that has not called ServeIsolated.
var errUnserved error

func TestMain(m *testing.M) {
	if len(os.Args) == 1 { // as in every child
		fmt.Print("A host's initialisation may write to stdout,\nand need not end its line")
	}
	_, errUnserved = starflow.Compile("flow.star", "", starflow.Isolated(small))
	starflow.ServeIsolated(reopenFailing, journal.Reopen)
	goleak.VerifyTestMain(m)
}

// small keeps a hostile script from troubling the machine that runs the tests.
var small = starflow.Isolation{Memory: 64 << 20}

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

// isolated is compile under the small limits, unless options give others.
func isolated(t testing.TB, src string, options ...starflow.Option) *starflow.Program {
	t.Helper()
	return compile(t, src, append([]starflow.Option{starflow.Isolated(small)}, options...)...)
}

func output(t testing.TB, prog *starflow.Program, options ...starflow.RunOption) string {
	t.Helper()
	result, err := prog.Run(t.Context(), options...)
	if err != nil {
		t.Error(err)
	}
	return result.Text()
}

// wantLimit checks that err names the limit, and holds nothing of Go's.
func wantLimit(t testing.TB, err error, limit string) {
	t.Helper()
	text := fmt.Sprint(err)
	if !errors.Is(err, starflow.ErrLimit) || !strings.Contains(text, limit+" limit exceeded") || strings.Contains(text, "goroutine") || strings.Contains(text, "runtime") {
		t.Errorf("got %.500s, want the %s limit", text, limit)
	}
}

// inChildren has each of n runs take place in a child of its own. Its script calls gather().
func inChildren(n int) (gather starflow.Option, run func(func())) {
	var arrived sync.WaitGroup
	arrived.Add(n)
	return starflow.Func("gather", func() { arrived.Done(); arrived.Wait() }), func(each func()) {
		var running sync.WaitGroup
		for range n {
			running.Go(each)
		}
		running.Wait()
	}
}
