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
			"A folder stands for the *.star files under it; the default is this one.\nWith - as the path, stdin is formatted to stdout.",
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

func formatFiles(paths []string, check bool) (exit error) {
	files, err := findScripts(paths, ".star")
	if err != nil {
		return err
	}
	format := starflow.FormatFile
	if check {
		format = wouldChange
	}
	for _, file := range files {
		switch changed, err := format(file); {
		case err != nil:
			cli.Complain("error", err)
			exit = cli.ExitUsage
		case changed:
			if fmt.Println(tty.OneLine(file)); check && exit == nil {
				exit = cli.ExitFailed
			}
		}
	}
	return exit
}

func wouldChange(file string) (bool, error) {
	src, err := cli.ReadScript(file)
	if err != nil {
		return false, err
	}
	formatted, err := starflow.Format(file, src)
	return !bytes.Equal(src, formatted), err
}

func formatStdin(check bool) error {
	src, err := cli.ReadSource(os.Stdin)
	if err != nil {
		return err
	}
	formatted, err := starflow.Format("<stdin>", src)
	switch {
	case err == nil && !check:
		_, err = os.Stdout.Write(formatted)
	case err == nil && !bytes.Equal(src, formatted):
		return cli.ExitFailed
	}
	return err
}
