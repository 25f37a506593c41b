package main

import (
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow/engine/journal"
)

func tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Add, list and revoke the tokens that starflow serve accepts",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(
		addTokenCommand(),
		storeCommand("list", "List the tokens, without their text", cobra.NoArgs, listTokens),
		&cobra.Command{
			Use:   "revoke NAME",
			Short: "Revoke a token, at once",
			Args:  cobra.ExactArgs(1),
			RunE:  withStore(revokeToken),
		},
	)
	return command
}

func addTokenCommand() *cobra.Command {
	var role string
	command := &cobra.Command{
		Use:   "add NAME",
		Short: "Make a token, and print it",
		Long:  "Make a token, and print it. It is shown only now. Answers are recorded under its NAME.",
		Args:  cobra.ExactArgs(1),
		RunE: withStore(func(store *journal.Store, args []string) error {
			text, err := store.AddToken(args[0], journal.Role(role))
			if err != nil {
				return err
			}
			_, err = fmt.Println(text)
			fmt.Fprintln(os.Stderr, "It is shown only now. To sign in, open /signin?token=TOKEN on the server.")
			return err
		}),
	}
	command.Flags().StringVar(&role, "role", string(journal.Operator),
		"`ROLE` is operator, or reviewer, who can only look and answer")
	return command
}

func listTokens(store *journal.Store, _ []string, asJSON bool) error {
	tokens, err := store.Tokens()
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(append([]journal.Token{}, tokens...))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tADDED")
	for _, token := range tokens {
		fmt.Fprintf(table, "%s\t%s\t%s\n", token.Name, token.Role, token.Created.Format(time.DateTime))
	}
	return table.Flush()
}

func revokeToken(store *journal.Store, args []string) error {
	if err := store.RevokeToken(args[0]); err != nil {
		return err
	}
	_, err := fmt.Println("revoked", args[0])
	return err
}
