package starflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
)

func BenchmarkCheck(b *testing.B) {
	var src strings.Builder
	src.WriteString("main = workflow([\n")
	for i := range 5000 {
		fmt.Fprintf(&src, "task(name = \"t%d\", run = \"echo {{v}} %[1]d\"),\n", i)
	}
	src.WriteString("], variables = {\"v\": 1})\n")
	for b.Loop() {
		prog, _ := starflow.Compile("flow.star", src.String(), starflow.Inspect())
		prog.Check(nil)
	}
}
