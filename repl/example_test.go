package repl_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/repl"
)

// A host opens the prompt over its own functions. With os.Stdin as In, it is interactive.
func ExampleRun() {
	stock := map[string]int{"bolt": 40, "nut": 2}
	typed := `
def count(ctx):
    return in_stock(ctx.variables["item"])

loop(count, over = ["bolt", "nut"], name = "parts").start()
`
	err := repl.Run(context.Background(), repl.Config{In: strings.NewReader(typed), Out: os.Stdout},
		starflow.Func("in_stock", func(part string) int { return stock[part] }))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// completed: 2 tasks
	//   ✓ parts[0]/count  40
	//   ✓ parts[1]/count  2
	// output: "40\n2"
}
