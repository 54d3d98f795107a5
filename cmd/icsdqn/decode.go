package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"icsdqn/ethercat"
	"icsdqn/internal/capture"
	"icsdqn/internal/config"
	"icsdqn/internal/input"
)

func decodeCommand() *cobra.Command {
	var d decoder
	var eni string
	cmd := &cobra.Command{
		Use:   "decode CAPTURE",
		Short: "Show the messages in a capture as the parsers see them",
		Long: `Show the Modbus messages and EtherCAT datagrams in a capture as the parsers
see them, one on each line.

CAPTURE is a pcap or pcapng file, gzip-compressed or not, or - for standard
input. Addresses count from 0, as on the wire. An ENI file without a capture
gives its layout.`,
		Example: "  icsdqn decode plant.pcapng\n  tcpdump -i eth1 -U -w - | icsdqn decode - --json\n  icsdqn decode robot.pcap --drives --eni robot.xml",
		Args: func(cmd *cobra.Command, args []string) error {
			if eni != "" && len(args) == 0 {
				return nil
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var layout *ethercat.Layout
			if eni != "" {
				if layout, err = config.LoadENI(eni); err != nil {
					return err
				}
			}
			d.out, d.log = bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), cmd.ErrOrStderr()
			if len(args) == 0 {
				err = printLayout(d.out, ethercat.NewImage(layout, layout), d.json)
			} else {
				err = d.decode(args[0], layout)
			}
			return cmp.Or(err, d.out.Flush())
		},
	}
	cmd.Flags().BoolVar(&d.json, "json", false, "write JSON Lines")
	cmd.Flags().BoolVar(&d.drives, "drives", false, "show the commands to each EtherCAT drive")
	cmd.Flags().BoolVar(&d.layout, "layout", false, "show the layout of the EtherCAT process image")
	cmd.Flags().StringVar(&eni, "eni", "", "the master's ENI `FILE`, for a capture without the start-up")
	cmd.MarkFlagsMutuallyExclusive("drives", "layout")
	return cmd
}

type decoder struct {
	json, drives, layout bool
	out                  *bufio.Writer
	log                  io.Writer
}

func (d *decoder) warn(warning string) {
	_ = d.out.Flush() // the last Flush reports the same error
	fmt.Fprintln(d.log, "icsdqn: warning:", warning)
}

func (d *decoder) decode(path string, given *ethercat.Layout) error {
	f, err := input.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if isXML(f) {
		layout, err := ethercat.ReadENI(f)
		if err != nil {
			return input.Explain(f.Name, err)
		}
		return printLayout(d.out, ethercat.NewImage(layout, layout), d.json)
	}

	bus := &busPrinter{newMessagePrinter(), ethercat.NewLearningDecoder(given), d.json}
	appendMessage, appendFrame := bus.appendText, bus.appendDatagrams
	if d.json {
		appendMessage = bus.appendJSON
	}
	if d.drives || d.layout {
		appendMessage, appendFrame = func(b []byte, _ *capture.Message) []byte { return b }, bus.appendDrives
	}
	var lines []byte
	printed := false
	write := func(next []byte) error {
		if lines = next; d.layout {
			return nil
		}
		printed = printed || len(lines) > 0
		if _, err := d.out.Write(lines); err != nil || f.Buffered() > 0 {
			return err
		}
		return d.out.Flush() // a live capture may now keep us waiting
	}
	err = capture.Read(f, d.warn,
		func(m *capture.Message) error { return write(appendMessage(lines[:0], m)) },
		func(frame *capture.BusFrame) error { return write(appendFrame(lines[:0], frame)) })

	switch image := bus.decoder.Image(); {
	case err != nil || !d.drives && !d.layout:
		return err
	case image == nil:
		return fmt.Errorf("%s: %w", f.Name, errNoLayout)
	case d.layout:
		return printLayout(d.out, image, d.json)
	case !printed:
		d.warn(fmt.Sprintf("%s: no frame has commands for a drive (%s); --layout lists the points", f.Name, countLayout(image)))
	}
	return nil
}

var errNoLayout = errors.New("there is no EtherCAT start-up to learn the layout from; capture one, or give the master's ENI file with --eni")
