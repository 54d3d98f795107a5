package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"icsdqn/internal/access"
	"icsdqn/internal/demo"
)

func demoCommand() *cobra.Command {
	var serve, fleet bool
	var console string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch the gateway learn and defend a simulated gas pipeline and robot arm",
		Long: `Put the gateway in front of a simulated gas pipeline, learn its traffic,
switch to enforce, send attacks, and tell what was blocked and what passed.
Then do the same for a simulated robot arm on EtherCAT.

With --serve, both keep running under attack, and it prints a link to the
web console. With --fleet, two gateways on different plants learn from each
other through a hub.

It needs no data, root or network, uses only loopback, and leaves nothing behind.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			address, err := access.ParseAddress(console)
			if err != nil {
				return usageError{fmt.Errorf("--console %w", err)}
			}
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			var bar progress
			defer bar.clear()
			out := belowBar{&bar, cmd.OutOrStdout()}
			if serve || cmd.Flags().Changed("console") {
				if err := demo.Serve(ctx, address, out, bar.update); !errors.Is(err, context.Canceled) {
					return err
				}
				return nil
			}
			play := demo.Run
			if fleet {
				play = demo.RunFleet
			}
			err = play(ctx, out, bar.update)
			if ctx.Err() != nil {
				return errors.New("the demo was stopped")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "keep running, with the web console")
	cmd.Flags().StringVar(&console, "console", "127.0.0.1:0", "serve the console at this loopback `ADDR`; port 0 is any free one")
	cmd.Flags().BoolVar(&fleet, "fleet", false, "show an attack that is confirmed at one gateway being blocked at another")
	cmd.MarkFlagsMutuallyExclusive("fleet", "serve")
	cmd.MarkFlagsMutuallyExclusive("fleet", "console")
	return cmd
}

// belowBar erases the progress bar before each write.
type belowBar struct {
	bar *progress
	out io.Writer
}

func (w belowBar) Write(p []byte) (int, error) {
	w.bar.clear()
	return w.out.Write(p)
}
