package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/worker"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/engine/temporal"
)

type workerFlags struct {
	access      cli.Access
	maxParallel uint16
	grace       cli.Duration
}

func workerCommand(conn *connection) *cobra.Command {
	w := workerFlags{grace: cli.Duration(30 * time.Second)}
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run the workflows that are sent to a task queue",
		Long: "Run the workflows that are sent to a task queue.\n\n" +
			"Whoever can start a run gets this process's files, commands, network and environment,\n" +
			"unless --sandbox is given. Relative paths start in the working folder.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			ctx := new(cli.Console).StopOnSignal(
				"Stopping. Running tasks get "+w.grace.String()+" to end. Ctrl-C again kills their commands, and exits.",
				"Abandoned the running tasks, and killed their commands.",
			)
			return w.work(ctx, conn)
		},
	}
	flags := command.Flags()
	w.access.AddFlags(flags)
	flags.Lookup("sandbox").Usage = "grant scripts nothing but reading the working folder"
	flags.Uint16Var(&w.maxParallel, "max-parallel", 1000, "the most `tasks` that this worker runs at once")
	flags.Var(&w.grace, "grace", "how long running tasks get to end after Ctrl-C or SIGTERM")
	return command
}

func (w *workerFlags) work(ctx context.Context, conn *connection) error {
	compiler, err := starflow.NewCompiler(w.access.Grants(".")...)
	if err != nil {
		return err
	}
	warnings := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
	if err := conn.open(ctx, warnings); err != nil {
		return err
	}
	fatal := make(chan error, 1)
	options := temporal.WorkerOptions()
	options.MaxConcurrentActivityExecutionSize = int(w.maxParallel)
	options.WorkerStopTimeout = time.Duration(w.grace)
	options.OnFatalError = func(err error) { fatal <- err }
	poller := worker.New(conn.server, conn.queue, options)
	scripts := temporal.NewWorker(compiler, conn.storage)
	scripts.Register(poller)
	if err := poller.Start(); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	defer scripts.Close()
	fmt.Fprintf(os.Stderr, "working on the task queue %q at %s\n", conn.queue, conn.address)
	select {
	case <-ctx.Done():
		poller.Stop()
		return nil
	case err := <-fatal:
		cli.Complain("error", err)
		return cli.ExitFailed
	}
}
