package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// AddVersion gives a program the command version, and the flag --version.
func AddVersion(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { printVersion(root.Name()) },
	})
	// Cobra's own flag would read the build information at every start.
	wanted := root.Flags().Bool("version", false, "print the version")
	withoutCommand := root.RunE
	root.RunE = func(command *cobra.Command, args []string) error {
		switch {
		case *wanted:
			printVersion(root.Name())
			return nil
		case withoutCommand == nil:
			return command.Help()
		}
		return withoutCommand(command, args)
	}
}

// printVersion prints the module's version, which the go command takes from the clone's commit.
func printVersion(program string) {
	number := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		number = info.Main.Version
	}
	fmt.Printf("%s %s %s %s/%s\n", program, number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
