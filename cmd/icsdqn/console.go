package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"icsdqn/internal/access"
	"icsdqn/internal/control"
	"icsdqn/internal/report"
)

func consoleCommand() *cobra.Command {
	var o operating
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print the links that sign in to the web console, and manage its accounts",
		Long: `Print the links that sign in to the web console. Each holds a secret key.

The first start makes the accounts "operator" and "viewer". Give each person
their own, and the audit log will name them. A change holds at once.`,
		Example: `  icsdqn console
  icsdqn console add night-shift --role operator
  icsdqn console remove operator`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printLinks(cmd, &o, access.Keys.Accounts)
		},
	}
	o.addTo(cmd)

	var role string
	add := &cobra.Command{
		Use:   "add NAME",
		Short: "Make an account, and print its link",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return printLinks(cmd, &o, func(keys access.Keys) ([]access.Account, error) {
				account, err := keys.Add(args[0], access.Role(role))
				if err == nil {
					noteAccount(cmd, &o, control.AccountChange{Name: account.Name, Role: role})
				}
				return []access.Account{account}, err
			})
		},
	}
	add.Flags().StringVar(&role, "role", string(access.Viewer), "`ROLE`: a viewer reads, and an operator also changes")
	cmd.AddCommand(add, &cobra.Command{
		Use:   "remove NAME",
		Short: "End an account and its sessions",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return printLinks(cmd, &o, func(keys access.Keys) ([]access.Account, error) {
				err := keys.Remove(args[0])
				if err == nil {
					noteAccount(cmd, &o, control.AccountChange{Name: args[0]})
				}
				return nil, err
			})
		},
	})
	return cmd
}

// noteAccount cannot fail, since a leaked key must be removable while the gateway is down.
func noteAccount(cmd *cobra.Command, o *operating, change control.AccountChange) {
	if _, err := call(cmd, o, control.NoteAccount, change); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "Done, but not in the audit log: no gateway answers in this folder.")
	}
}

// printLinks prints the accounts that pick returns.
func printLinks(cmd *cobra.Command, o *operating, pick func(access.Keys) ([]access.Account, error)) error {
	dir, err := o.folder()
	if err != nil {
		return err
	}
	keys := access.Keys{Dir: dir}
	address, err := keys.Address()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("no console has run in %s; start the gateway with --console ADDR or console.listen, or name its folder with --data or --config", dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the console in %s belongs to another user; run this as that user, or as root", dir)
	case err != nil:
		return err
	}
	accounts, err := pick(keys)
	if err != nil {
		return err
	}
	var table report.Table
	for _, a := range accounts {
		if !o.json {
			table.Rows = append(table.Rows, []string{a.Name, string(a.Role), a.Link(address)})
		} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			access.Account
			Link string `json:"link"`
		}{a, a.Link(address)}); err != nil {
			return err
		}
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), table)
	return err
}
