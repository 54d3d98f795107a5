package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"icsdqn/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch the gateway learn and defend a simulated gas pipeline and robot arm",
		Long: `Put the gateway in front of a simulated gas pipeline, learn its traffic,
switch to enforce, send attacks, and tell what was blocked and what passed.
Then do the same for a simulated robot arm on EtherCAT.

It needs no data, root or network, uses only loopback, and leaves nothing behind.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			var bar progress
			defer bar.clear()
			err := demo.Run(ctx, belowBar{&bar, cmd.OutOrStdout()}, bar.update)
			if ctx.Err() != nil {
				return errors.New("the demo was stopped")
			}
			return err
		},
	}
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
