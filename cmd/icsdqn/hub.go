package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"icsdqn/internal/access"
	"icsdqn/internal/console"
	"icsdqn/internal/fleet"
	"icsdqn/internal/hub"
)

type hubFlags struct {
	hub.Settings
	console                       access.Settings
	listenAddress, consoleAddress string
}

func hubCommand() *cobra.Command {
	var f hubFlags
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub of a fleet of gateways, or enrol and revoke them",
		Long: `Run the hub of a fleet, until stopped: one console for all its gateways, and a
learner over the experience that they share. It starts a NATS server of its own,
with TLS, unless --nats names a cluster.

A gateway joins with the credential from 'icsdqn hub enrol', and a fleet
section in its settings.`,
		Example: `  icsdqn hub
  icsdqn hub enrol cell-3
  icsdqn hub revoke cell-3
  icsdqn hub --nats nats1.example,nats2.example,nats3.example`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.parse(); err != nil {
				return usageError{err}
			}
			return f.serve(cmd.Context())
		},
	}
	cmd.PersistentFlags().StringVar((*string)(&f.Folder), "data", hub.DefaultFolder, "the hub's folder, `DIR`, with its keys")
	flags := cmd.Flags()
	flags.StringVar(&f.listenAddress, "listen", "0.0.0.0:"+fleet.DefaultPort, "`ADDR` that gateways connect to")
	flags.StringSliceVar(&f.Cluster.URLs, "nats", nil, "`URLS` of your own NATS servers, set up with 'icsdqn hub cluster'")
	flags.StringVar(&f.Cluster.CA, "nats-ca", "", "PEM `FILE` of the authority that signed their certificates, unless they have the hub's")
	flags.StringVar(&f.SystemCredential, "nats-system", "", ".creds `FILE` of their system account, if they have an operator already")
	flags.StringVar(&f.consoleAddress, "console", "127.0.0.1:8503", "`ADDR` of the console")
	flags.StringVar(&f.console.Certificate, "console-certificate", "", "PEM `FILE`, which a console needs off loopback")
	flags.StringVar(&f.console.Key, "console-key", "", "PEM `FILE` of that certificate's key")
	cmd.MarkFlagsMutuallyExclusive("listen", "nats")
	cmd.AddCommand(enrolCommand(&f.Folder), revokeCommand(&f.Folder), fleetListCommand(&f.Folder), clusterCommand(&f.Folder))
	return cmd
}

func (f *hubFlags) parse() (err error) {
	f.Rest = hub.DefaultRest
	if f.Folder == "" {
		return errors.New("--data is empty; name a folder")
	}
	if len(f.Cluster.URLs) == 0 && (f.Cluster.CA != "" || f.SystemCredential != "") {
		return errors.New("--nats-ca and --nats-system are for your own cluster; name it with --nats")
	}
	for i, url := range f.Cluster.URLs {
		if f.Cluster.URLs[i], err = fleet.ParseURL(url); err != nil {
			return fmt.Errorf("--nats: %w", err)
		}
	}
	if strings.HasPrefix(f.listenAddress, ":") { // gateways are on other machines
		f.listenAddress = "0.0.0.0" + f.listenAddress
	}
	if f.Listen, err = access.ParseAddress(f.listenAddress); err != nil {
		return fmt.Errorf("--listen %w", err)
	}
	if f.console.Listen, err = access.ParseAddress(f.consoleAddress); err != nil {
		return fmt.Errorf("--console %w", err)
	}
	if !f.console.Listen.Addr().IsLoopback() && f.console.Certificate == "" {
		return errors.New("a console that the network can reach needs TLS; give --console-certificate and --console-key")
	}
	return f.console.Check()
}

func (f *hubFlags) serve(ctx context.Context) error {
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	ctx, stop := untilStopped(ctx)
	defer stop()
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	h, err := hub.Open(ctx, f.Settings, log)
	if err != nil {
		return err
	}
	server, err := access.Listen(f.console, string(f.Folder), log)
	if err != nil {
		stop()
		h.Serve(ctx)
		return err
	}
	defer server.Close()
	console.Serve(server, h.Pages(), h.Healthy)
	log.Info("the hub is up", "gateways_connect_to", h.Address()+strings.Join(f.Cluster.URLs, ","), "console", server.URL(),
		"sign_in_with", "icsdqn console --data "+string(f.Folder))
	h.Serve(ctx)
	return nil
}
