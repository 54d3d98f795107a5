package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"icsdqn/internal/control"
	"icsdqn/internal/fleet"
	"icsdqn/internal/hub"
)

func enrolCommand(folder *hub.Folder) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "enrol NAME",
		Aliases: []string{"enroll"},
		Short:   "Make the credential with which a gateway joins the fleet",
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error {
			return hub.CheckName(args[0])
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			out = cmp.Or(out, args[0]+".credential")
			err := folder.Enrol(args[0], func(c *fleet.Credential) error {
				if _, err := os.Lstat(out); err == nil {
					return fmt.Errorf("%s exists already; remove it, or name another file with --out", out)
				}
				return c.Save(out)
			})
			if err != nil {
				return err
			}
			// A hub that does not hear of it now finds it in the roster.
			_, _ = hub.SyncRoster.Call(cmd.Context(), hubClient(*folder), control.None{})
			_, err = fmt.Fprintf(cmd.OutOrStdout(), `Enrolled %s. Move %s to that gateway, keep it secret, and add to its settings:

fleet:
  hub: HOST:%s
  credential: %q
`, args[0], out, fleet.DefaultPort, out)
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "`FILE` to write (default NAME.credential)")
	return cmd
}

func revokeCommand(folder *hub.Folder) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "Cut a gateway off for good, and unlearn what it shared",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := folder.Revoke(args[0]); err != nil {
				return err
			}
			outcome := "NATS has dropped it, and the hub has forgotten what it shared"
			if _, err := hub.SyncRoster.Call(cmd.Context(), hubClient(*folder), control.None{}); errors.Is(err, control.ErrNotRunning) {
				outcome = "The hub is not running; it tells NATS when it starts, and takes nothing more from that gateway"
			} else if err != nil {
				return fmt.Errorf("%s is revoked in the roster, and the hub goes on trying to tell NATS: %w", args[0], err)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Revoked %s. %s.\n", args[0], outcome)
			return err
		},
	}
}

func fleetListCommand(folder *hub.Folder) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the gateways of a running hub",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f, err := hub.GetFleet.Call(cmd.Context(), hubClient(*folder), control.None{})
			switch {
			case errors.Is(err, control.ErrNotRunning):
				return fmt.Errorf("no hub is running in %s; start it, or name its folder with --data", *folder)
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(f)
			}
			return printFleet(cmd.OutOrStdout(), &f)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	return cmd
}

func printFleet(out io.Writer, f *hub.Fleet) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GATEWAY\tSEEN\tMODE\tTROUBLES\tOPEN ALERTS\tVERDICTS SHARED\tHUB'S NETWORK")
	for _, g := range f.Gateways {
		if g.Seen.IsZero() {
			fmt.Fprintf(table, "%s\tnever\t-\t-\t-\t-\t-\n", g.Name)
			continue
		}
		seen, network := "now", "-"
		if g.Silent {
			seen = humanize.Time(g.Seen)
		}
		if offer := g.Health.Offer; offer.Adopted {
			network = fmt.Sprint("adopted ", offer.Number)
		} else if offer.Reason != "" {
			network = fmt.Sprintf("refused: %q", offer.Reason)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%s\n", g.Name, seen, g.Health.Mode, len(g.Health.Troubles), g.OpenAlerts.Groups, g.Lessons, network)
	}
	if len(f.Revoked) > 0 {
		fmt.Fprintf(table, "\nRevoked credentials: %s\n", strings.Join(f.Revoked, ", "))
	}
	return table.Flush()
}

func clusterCommand(folder *hub.Folder) *cobra.Command {
	return &cobra.Command{
		Use:   "cluster DIR",
		Short: "Write what your own NATS servers have to be given",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := folder.WriteCluster(args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), `Copy the two files in %s to each server, and add to its settings:

include "icsdqn.conf"
jetstream { store_dir: "/var/lib/nats" }
tls { cert_file: "icsdqn-tls.pem", key_file: "icsdqn-tls.pem" }

Then start 'icsdqn hub --nats URLS'. The .pem file holds a secret key.
`, args[0])
			return err
		},
	}
}

func hubClient(folder hub.Folder) *control.Client {
	return control.NewClient(string(folder), userName())
}
