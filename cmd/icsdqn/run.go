package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"icsdqn/internal/access"
	"icsdqn/internal/appliance"
	"icsdqn/internal/config"
	"icsdqn/internal/gateway"
	"icsdqn/policy"
)

func runCommand() *cobra.Command {
	var f runFlags
	var check bool
	cmd := &cobra.Command{
		Use:   "run --config FILE | --listen ADDR --device ADDR --mode learn|monitor|enforce",
		Short: "Stand in front of Modbus devices, or bridge an EtherCAT segment",
		Long: `Stand between Modbus clients and devices, or between an EtherCAT master and
its slaves, until stopped.

  learn    forward everything, record it as normal, and make a checkpoint
           from it now and then and when stopped
  monitor  forward everything, and report what looks wrong
  enforce  refuse what looks wrong, and report it

Alerts go to standard output as EVE JSON lines, and logs to standard error.
SIGHUP reads the settings, the rules and the model again.`,
		Example: `  icsdqn run --listen :5020 --device 192.0.2.10:502 --mode learn
  icsdqn run --listen :5020 --device 192.0.2.10:502 --mode enforce > alerts.jsonl
  icsdqn run --config icsdqn.yaml --check`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.checkUsage(cmd); err != nil {
				return usageError{err}
			}
			c, err := f.load()
			if err != nil {
				return err
			}
			if !check {
				return serve(cmd.Context(), c, f.load)
			}
			if err := gateway.Check(c); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The settings are valid, for %s mode.\n", c.Mode)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.file, "config", "", "YAML `FILE` with the devices and all other settings")
	flags.BoolVar(&check, "check", false, "check the settings, the rules and the model, and exit")
	flags.StringVar(&f.listen, "listen", "", "`ADDR` that clients connect to, as host:port or :port")
	flags.StringVar(&f.device, "device", "", "`ADDR` of the device, as host:port; the port is 502 if left out")
	flags.StringVar(&f.modeName, "mode", "", "`MODE`: learn, monitor or enforce")
	flags.StringVar(&f.model, "model", "", "checkpoint `FILE` to judge with, in place of the one in --data; learn mode writes a copy there")
	flags.StringVar(&f.rules, "rules", "", "`FILE` of rules that hold beside the model")
	flags.StringVar(&f.data, "data", config.DefaultData, "`DIR` for recorded traffic, alerts, verdicts and checkpoints")
	flags.StringVar(&f.console, "console", "", "serve the web console, /metrics and /healthz at this loopback `ADDR`, such as 127.0.0.1:8502")
	return cmd
}

// runFlags is a configuration file's name, or else the short form.
type runFlags struct {
	file                                         string
	listen, device, modeName, model, rules, data string
	console                                      string
	access                                       access.Settings
	mode                                         policy.Mode
}

func (f *runFlags) checkUsage(cmd *cobra.Command) (err error) {
	given := cmd.Flags().Changed
	if f.file != "" {
		for _, name := range []string{"listen", "device", "mode", "model", "rules", "data", "console"} {
			if given(name) {
				return fmt.Errorf("--%s cannot go with --config; set it in the file", name)
			}
		}
		return nil
	}
	for _, name := range []string{"listen", "device", "mode"} {
		if !given(name) {
			return fmt.Errorf("flag %q not set; give --listen, --device and --mode, or --config FILE", name)
		}
	}
	if f.listen, err = config.HostPort(f.listen); err != nil {
		return fmt.Errorf("--listen %w", err)
	}
	if f.device, err = config.HostPort(f.device); err != nil {
		return fmt.Errorf("--device %w", err)
	}
	if f.data == "" {
		return errors.New("--data is empty; name a folder")
	}
	if given("console") {
		if f.access.Listen, err = access.ParseAddress(f.console); err != nil {
			return fmt.Errorf("--console %w", err)
		}
		if err := f.access.Check(); err != nil {
			return err
		}
	}
	f.mode, err = policy.ParseMode(f.modeName)
	return err
}

func (f *runFlags) load() (config.Config, error) {
	if f.file != "" {
		return config.Load(f.file)
	}
	c, err := config.OneDevice(f.mode, f.listen, f.device)
	c.Model, c.Data, c.Console = f.model, f.data, f.access
	if err == nil && f.rules != "" {
		err = c.LoadRules(f.rules)
	}
	return c, err
}

// serve runs a gateway until it is stopped, and reloads it at each SIGHUP.
func serve(ctx context.Context, c config.Config, reload func() (config.Config, error)) error {
	// The plant must not lose its gateway because a log reader quit.
	signal.Ignore(syscall.SIGPIPE)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	ctx, stop := untilStopped(ctx)
	defer stop()

	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	g, err := appliance.Open(gateway.Config{Config: c, Log: log}, os.Stdout)
	if err != nil {
		return err
	}
	// A key must not end up in a log.
	if g.Console != nil && term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprintf(os.Stderr, "\nOpen the console: %s\n\n", g.Console.OperatorLink())
	}
	go func() {
		for range hangups {
			c, err := reload()
			if err == nil {
				err = g.Reload(c)
			}
			if err != nil {
				log.Error("not reloaded; the old settings stay in force", "error", err)
			} else {
				log.Info("reloaded")
			}
		}
	}()
	return g.Serve(ctx)
}

// untilStopped returns a context that ends at SIGINT or SIGTERM. A second
// signal ends the process at once.
func untilStopped(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
