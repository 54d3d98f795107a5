package main

import (
	"bufio"
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"icsdqn/internal/capture"
	"icsdqn/internal/input"
)

func decodeCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "decode CAPTURE",
		Short: "Show the messages in a capture as the parsers see them",
		Long: `Show the messages in a capture as the parsers see them, one on each line.

CAPTURE is a pcap or pcapng file, gzip-compressed or not, or - for standard
input. Addresses count from 0, as on the wire.`,
		Example: "  icsdqn decode plant.pcapng\n  tcpdump -i eth1 -U -w - | icsdqn decode - --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := input.Open(args[0])
			if err != nil {
				return err
			}
			defer f.Close()

			appendLine := newMessagePrinter().appendText
			if asJSON {
				appendLine = newMessagePrinter().appendJSON
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			warn := func(warning string) {
				_ = out.Flush() // the last Flush reports the same error
				fmt.Fprintln(cmd.ErrOrStderr(), "icsdqn: warning:", warning)
			}
			var line []byte
			err = capture.Messages(f, warn, func(m *capture.Message) error {
				line = appendLine(line[:0], m)
				if _, err := out.Write(line); err != nil || f.Buffered() > 0 {
					return err
				}
				return out.Flush() // a live capture may now keep us waiting
			})
			return cmp.Or(err, out.Flush())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines")
	return cmd
}
