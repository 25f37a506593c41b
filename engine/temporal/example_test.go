package temporal_test

import (
	"context"
	"fmt"
	"log"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/temporal"
)

// A Go program registers Starflow on a worker of its own, with its own functions,
// and then runs a script there.
func Example() {
	server, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	storage := temporal.Folder("/mnt/starflow")
	price := starflow.Func("price", func(sku string) int { return 100 * len(sku) })

	compiler, err := starflow.NewCompiler(price, starflow.AllowHTTP())
	if err != nil {
		log.Fatal(err)
	}
	scripts, poller := temporal.NewWorker(compiler, storage), worker.New(server, "orders", temporal.WorkerOptions())
	defer scripts.Close()
	scripts.Register(poller)
	if err := poller.Start(); err != nil {
		log.Fatal(err)
	}
	defer poller.Stop()

	// Here the function only declares its name: it is called on the workers.
	const source = `main = workflow([lambda ctx: price(ctx.input)])`
	program, err := starflow.Compile("flow.star", source, price, starflow.OnCluster(temporal.NewClient(server, "orders", storage)))
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()
	result, err := program.Run(context.Background(), starflow.Input("A-17"))
	fmt.Println(result.Output, err)
}
