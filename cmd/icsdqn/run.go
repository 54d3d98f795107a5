package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"icsdqn/internal/events"
	"icsdqn/internal/gateway"
	"icsdqn/modbus"
	"icsdqn/policy"
)

func runCommand() *cobra.Command {
	var c gateway.Config
	var mode string
	cmd := &cobra.Command{
		Use:   "run --listen ADDR --device ADDR --mode learn|monitor|enforce",
		Short: "Stand in front of a Modbus/TCP device",
		Long: `Stand between Modbus/TCP clients and a device, until stopped.

  learn    forward everything, record it as normal, and make a checkpoint
           from it now and then and when stopped
  monitor  forward everything, and report what looks wrong
  enforce  refuse what looks wrong, and report it

Alerts go to standard output as EVE JSON lines, and logs to standard error.`,
		Example: `  icsdqn run --listen :5020 --device 192.0.2.10:502 --mode learn
  icsdqn run --listen :5020 --device 192.0.2.10:502 --mode enforce > alerts.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if c.Mode, err = policy.ParseMode(mode); err != nil {
				return usageError{err}
			}
			if c.Listen, err = hostPort("--listen", c.Listen); err != nil {
				return err
			}
			if c.Device, err = hostPort("--device", c.Device); err != nil {
				return err
			}
			if c.Data == "" {
				return usageError{errors.New("--data is empty; name a folder")}
			}
			c.Alerts = events.JSONLines(os.Stdout)
			c.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))

			// The plant must not lose its gateway because a log reader quit.
			signal.Ignore(syscall.SIGPIPE)
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			g, err := gateway.Open(c)
			if err != nil {
				return err
			}
			return g.Serve(ctx)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.Listen, "listen", "", "`ADDR` that clients connect to, as host:port or :port")
	flags.StringVar(&c.Device, "device", "", "`ADDR` of the device, as host:port; the port is 502 if left out")
	flags.StringVar(&mode, "mode", "", "`MODE`: learn, monitor or enforce")
	flags.StringVar(&c.Model, "model", "", "checkpoint `FILE` to judge with, in place of the one in --data; learn mode writes a copy there")
	flags.StringVar(&c.Data, "data", "icsdqn-data", "`DIR` where learn mode keeps recorded traffic and its checkpoint")
	for _, name := range []string{"listen", "device", "mode"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

// hostPort checks an address, and adds Modbus's port if it has none.
func hostPort(flag, address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), strconv.Itoa(modbus.Port)
	}
	_, badPort := strconv.ParseUint(port, 10, 16)
	_, notIP := netip.ParseAddr(host)
	_, notNumber := strconv.Atoi(host)
	if address == "" || badPort != nil || notNumber == nil || notIP != nil && strings.ContainsAny(host, ":/ ") {
		return "", usageError{fmt.Errorf("%s %q is not an address; write host:port, such as 192.0.2.10:502", flag, address)}
	}
	return net.JoinHostPort(host, port), nil
}

// untilStopped returns a context that ends at SIGINT or SIGTERM. A second
// signal ends the process at once.
func untilStopped(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
