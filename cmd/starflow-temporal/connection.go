package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/starflow-lang/starflow/engine/temporal"
)

// A connection is how a command reaches Temporal and the shared storage.
type connection struct {
	queue string

	// These are set by open.
	server  client.Client
	address string
	storage temporal.Folder
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.queue, "task-queue", cmp.Or(os.Getenv("TEMPORAL_TASK_QUEUE"), temporal.DefaultQueue),
		"the `name` of the workers' task queue; also TEMPORAL_TASK_QUEUE")
}

// open connects, with the SDK logging to handler. The connection lasts as long as the process.
func (c *connection) open(ctx context.Context, handler slog.Handler) error {
	shared := os.Getenv("STARFLOW_SHARED")
	if shared == "" {
		return errors.New("STARFLOW_SHARED is not set: " +
			"name a folder that every worker reaches, for sources and large values")
	}
	shared, err := filepath.Abs(shared)
	if err != nil {
		return err
	}
	if info, err := os.Stat(shared); err != nil || !info.IsDir() {
		return fmt.Errorf("STARFLOW_SHARED: there is no folder %s: create it, or mount it", shared)
	}
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return fmt.Errorf("reading Temporal's settings: %w", err)
	}
	options.Logger = log.NewStructuredLogger(slog.New(handler))
	c.storage = temporal.Folder(shared)
	c.address = cmp.Or(options.HostPort, client.DefaultHostPort)
	c.server, err = client.DialContext(ctx, options)
	if err != nil {
		return fmt.Errorf("cannot reach Temporal at %s (TEMPORAL_ADDRESS): %w", c.address, err)
	}
	return nil
}

// client connects, and returns a client that starts and follows runs.
func (c *connection) client(ctx context.Context) (*temporal.Client, error) {
	if err := c.open(ctx, slog.DiscardHandler); err != nil {
		return nil, err
	}
	return temporal.NewClient(c.server, c.queue, c.storage), nil
}
