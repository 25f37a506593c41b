package main

import (
	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/engine/journal"
)

// recording is how the command line has runs recorded.
type recording struct {
	off   bool
	store *journal.Store // nil if off

	// again holds the flags that the next resume must be given as this process was.
	again []string
}

func (r *recording) addFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&r.off, "no-store", false, "record nothing, so that the run cannot be resumed")
}

// open returns the options that record runs and ask for their approvals. Unless it fails, close must follow.
func (r *recording) open(console *cli.Console) (options []starflow.Option, err error) {
	options = append(options, console.AskAtTerminal())
	if r.off {
		return options, nil
	}
	if r.store == nil {
		r.store, err = userStore()
		if err != nil {
			return nil, err
		}
	}
	return append(options, starflow.WithStore(r.store)), nil
}

func (r *recording) close() {
	if r.store != nil {
		_ = r.store.Close() // All is committed.
	}
}
