package starflow_test

import (
	"context"
	"errors"
	"fmt"
	"log"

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
