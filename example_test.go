package starflow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"testing/fstest"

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
	const src = `main = workflow([lambda ctx: lookup(ctx.input)])`
	prog, err := starflow.Compile("stock.star", src, starflow.Func("lookup", lookup))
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

func ExampleAllowReadFS() {
	data := fstest.MapFS{"greeting.txt": {Data: []byte("hello")}}
	const src = `main = workflow([lambda ctx: fs.read("greeting.txt")])`
	prog, err := starflow.Compile("flow.star", src, starflow.AllowReadFS(data))
	if err != nil {
		log.Fatal(err)
	}
	defer prog.Close()
	res, err := prog.Run(context.Background())
	fmt.Println(res.Output, err)
	// Output: hello <nil>
}

func ExampleObserve() {
	prog, err := starflow.Compile("flow.star", `main = workflow([task(lambda ctx: print("hello"), name = "greet")])`)
	if err != nil {
		log.Fatal(err)
	}
	defer prog.Close()
	ctx := context.Background()

	lines := json.NewEncoder(os.Stderr)
	_, err = prog.Run(ctx, starflow.Observe(func(e starflow.Event) {
		_ = lines.Encode(e)
		if e.Kind == starflow.Printed {
			fmt.Println(e.Path(), "printed", e.Text())
		}
	}))
	if err != nil {
		log.Fatal(err)
	}
	// Output: greet printed hello
}
