package starflow_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/starflow-lang/starflow"
)

func Example() {
	const src = `main = workflow([loop(lambda ctx: shout(ctx.variables["item"]), over = "names", parallel = True)])`
	prog, err := starflow.Compile("flow.star", src, starflow.Func("shout", func(s string) string { return s + "!" }))
	if err != nil {
		log.Fatal(err)
	}
	defer prog.Close()
	res, err := prog.Run(context.Background(), starflow.Vars(map[string]any{"names": []string{"api", "web"}}))
	fmt.Printf("%s %q %v\n", res.Status, res.Output, err)
	// Output: completed "api!\nweb!" <nil>
}

func ExampleFunc() {
	type stock struct {
		SKU  string `json:"sku"`
		Left int    `json:"left"`
	}
	errUnknown := errors.New("unknown product")
	lookup := func(ctx context.Context, sku string) (stock, error) {
		if sku != "A-1" {
			return stock{}, starflow.Permanent(errUnknown)
		}
		return stock{sku, 12}, nil
	}
	prog, err := starflow.Compile("stock.star", `main = workflow([lambda ctx: lookup(ctx.input)])`, starflow.Func("lookup", lookup))
	if err != nil {
		log.Fatal(err)
	}
	defer prog.Close()

	var found stock
	res, _ := prog.Run(context.Background(), starflow.Input("A-1"))
	fmt.Println(res.Decode(&found), found.Left)

	_, err = prog.Run(context.Background(), starflow.Input("B-2"))
	fmt.Println(errors.Is(err, errUnknown))
	// Output:
	// <nil> 12
	// true
}

func ExampleWithModel() {
	shout := starflow.ModelFunc(func(_ context.Context, r *starflow.ModelRequest) (reply starflow.ModelReply, err error) {
		reply.Content = strings.ToUpper(r.Messages[len(r.Messages)-1].Content)
		return reply, nil
	})
	prog, err := starflow.Compile("flow.star", `main = workflow(agent("crier", "Announce it."))`, starflow.WithModel(shout))
	if err != nil {
		panic(err)
	}
	defer prog.Close()
	result, err := prog.Run(context.Background(), starflow.Input("high tide"))
	fmt.Println(result.Output, err)
	// Output: HIGH TIDE <nil>
}
