package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

var (
	//go:embed starter/flow.star
	starterFlow string
	//go:embed starter/flow_test.star
	starterTest string
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a starter flow.star and flow_test.star",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return writeStarter(".")
			}
			return writeStarter(args[0])
		},
	}
}

// writeStarter writes both files or neither, since the test is for that flow alone.
func writeStarter(folder string) error {
	flow := filepath.Join(folder, "flow.star")
	test := filepath.Join(folder, "flow_test.star")
	for _, path := range []string{flow, test} {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s already exists, so nothing was written: "+
				"name a new folder, as in: starflow init demo", path)
		}
	}
	if err := os.MkdirAll(filepath.Clean(folder), 0o777); err != nil {
		return err
	}
	if err := createFile(flow, starterFlow); err != nil {
		return err
	}
	if err := createFile(test, starterTest); err != nil {
		_ = os.Remove(flow)
		return err
	}
	advice := fmt.Sprintf("wrote %s and %s\ntry:\n  starflow run %[1]s\n  starflow test %[2]s\n", flow, test)
	fmt.Fprint(os.Stderr, tty.Harmless(advice))
	return nil
}

// createFile fails if the path exists.
func createFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	err = cmp.Or(err, file.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}
