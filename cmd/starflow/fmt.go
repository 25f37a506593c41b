package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

func fmtCommand() *cobra.Command {
	var check bool
	command := &cobra.Command{
		Use:   "fmt [PATH...]",
		Short: "Lay out scripts in the standard style",
		Long: "Lay out scripts in the standard style, and list those that changed.\n\n" +
			"A folder stands for the *.star files under it; the default is this one.\n" +
			"With - as the path, stdin is formatted to stdout.",
		RunE: func(_ *cobra.Command, paths []string) error {
			if slices.Equal(paths, []string{"-"}) {
				return formatStdin(check)
			}
			return formatFiles(paths, check)
		},
	}
	command.Flags().BoolVar(&check, "check", false, "change nothing, and exit with 1 if a file would change")
	return command
}

// formatFiles goes on past a file that cannot be formatted.
func formatFiles(paths []string, check bool) error {
	files, err := findScripts(paths, ".star")
	if err != nil {
		return err
	}
	format := starflow.FormatFile
	if check {
		format = wouldChange
	}
	var anyBroken, anyChanged bool
	for _, file := range files {
		changed, err := format(file)
		if err != nil {
			cli.Complain("error", err)
			anyBroken = true
		} else if changed {
			fmt.Println(tty.OneLine(file))
			anyChanged = true
		}
	}
	switch {
	case anyBroken:
		return cli.ExitUsage
	case anyChanged && check:
		return cli.ExitFailed
	}
	return nil
}

func wouldChange(file string) (bool, error) {
	src, err := new(cli.Access).ReadScript(file)
	if err != nil {
		return false, err
	}
	formatted, err := starflow.Format(file, src)
	return !bytes.Equal(src, formatted), err
}

func formatStdin(check bool) error {
	src, err := new(cli.Access).ReadSource(os.Stdin)
	if err != nil {
		return err
	}
	formatted, err := starflow.Format("<stdin>", src)
	if err != nil {
		return err
	}
	if !check {
		_, err = os.Stdout.Write(formatted)
		return err
	}
	if !bytes.Equal(src, formatted) {
		return cli.ExitFailed
	}
	return nil
}
