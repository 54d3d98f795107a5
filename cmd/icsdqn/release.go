package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"icsdqn/internal/control"
)

func releaseCommand() *cobra.Command {
	var o operating
	cmd := &cobra.Command{
		Use:   "release",
		Short: "End the hold on an arm",
		Long: `End the hold on an arm, and free the outputs that keep their last good value.

It is refused while the master's targets are away from where the arm is held.
From the next cycle on, the arm and its gripper follow the master again.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, &o, control.Release, control.None{}, func(w io.Writer, _ control.None) {
				fmt.Fprintln(w, "Released: the master's commands pass again.")
			})
		},
	}
	o.addTo(cmd)
	return cmd
}

func approveCommand() *cobra.Command {
	var o operating
	cmd := &cobra.Command{
		Use:   "approve",
		Short: "Accept an EtherCAT bus that differs from its learned layout",
		Long: `Accept an EtherCAT bus that differs from its learned layout, as after a slave
was replaced. The master's next request for OP then passes, and later start-ups
are compared with the bus as it is now.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, &o, control.Approve, control.None{}, func(w io.Writer, a control.Approval) {
				fmt.Fprintf(w, "Approved: %s. Have the master ask for OP again.\n", a.Difference)
			})
		},
	}
	o.addTo(cmd)
	return cmd
}
