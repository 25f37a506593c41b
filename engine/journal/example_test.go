package journal_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

func Example() {
	folder, err := os.MkdirTemp("", "runs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	store, err := journal.Open(folder)
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	prog, err := starflow.Compile("release.star", `
main = workflow([
    lambda ctx: build(ctx.input),
    approval("Ship {{previous_output}}?"),
    lambda ctx: "shipped " + ctx.previous_result,
])`, starflow.WithStore(store), starflow.Func("build", func(version string) string {
		fmt.Println("building", version)
		return "app-" + version
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer prog.Close()

	res, _ := prog.Run(context.Background(), starflow.Input("1.2"))
	fmt.Println(res.Status)

	// The rest can happen days later, in another process.
	approval, err := store.Approve(res.RunID, "", "release-team", "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(approval.Message, approval.Answer.Approved)
	res, err = prog.Run(context.Background(), starflow.Resume(res.RunID))
	fmt.Println(res.Output, err)
	// Output:
	// building 1.2
	// waiting
	// Ship app-1.2? true
	// shipped app-1.2 <nil>
}
