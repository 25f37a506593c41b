package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println(version()) },
	}
}

// version is the module's, which the go command takes from the clone's commit.
func version() string {
	number := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		number = info.Main.Version
	}
	return fmt.Sprintf("starflow %s %s %s/%s", number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// addVersionFlag makes --version do what the command does.
func addVersionFlag(root *cobra.Command) {
	// Cobra's own flag would read the build information at every start.
	wanted := root.Flags().Bool("version", false, "print the version")
	bare := root.RunE
	root.RunE = func(command *cobra.Command, args []string) error {
		switch {
		case *wanted:
			fmt.Println(version())
			return nil
		case bare == nil:
			return command.Help()
		}
		return bare(command, args)
	}
}
