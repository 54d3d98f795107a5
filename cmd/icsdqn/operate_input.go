package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"icsdqn/internal/control"
)

// withID makes the RunE of a command whose first argument, if it has one, is a number.
func withID(run func(cmd *cobra.Command, id uint64) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return run(cmd, 0)
		}
		id, err := strconv.ParseUint(strings.TrimPrefix(args[0], "#"), 10, 64)
		if err != nil || id == 0 {
			return usageError{fmt.Errorf("%.40q is not a number from a list", args[0])}
		}
		return run(cmd, id)
	}
}

// listCommand makes a command that writes one page of a list, as a table.
func listCommand[T any](o *operating, use, short string, route control.Route[control.Page, control.List[T]], heading string, row func(T) []any) *cobra.Command {
	var page control.Page
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := call(cmd, o, route, page)
			if err != nil {
				return err
			}
			return writeList(cmd, o, list, page, heading, row)
		},
	}
	addPageFlags(cmd, &page)
	return cmd
}

func addPageFlags(cmd *cobra.Command, page *control.Page) {
	cmd.Flags().UintVar(&page.Limit, "limit", 50, "list at most `N`, up to 1000")
	cmd.Flags().UintVar(&page.Offset, "offset", 0, "leave out the newest `N`")
}

// parentCommand makes a command that has subcommands, and by itself runs the first.
func parentCommand(o *operating, use, short, long string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Long: long, Args: cobra.NoArgs, RunE: children[0].RunE}
	cmd.AddCommand(children...)
	o.addTo(cmd)
	return cmd
}

func addAddressFlags(cmd *cobra.Command, client, device *netip.Addr) {
	cmd.Flags().TextVar(client, "client", netip.Addr{}, "only the client at this `IP` address")
	cmd.Flags().TextVar(device, "device", netip.Addr{}, "only the device at this `IP` address")
}

// addOptional adds a flag for a number that is nil unless it is given.
func addOptional[T uint8 | uint32 | float64](cmd *cobra.Command, into **T, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		v, err := strconv.ParseFloat(text, 64)
		if *into = new(T(v)); err != nil || float64(**into) != v {
			return errors.New("it is not a number that fits here")
		}
		return nil
	})
}

func addTimeFlag(cmd *cobra.Command, into *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*into, err = parseTime(text, time.Now())
		return err
	})
}

// parseTime takes a time without a zone to be in now's, and one without a date
// to be the latest such time.
func parseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if ago, err := time.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04"} {
		if t, err := time.ParseInLocation(layout, now.Format("2006-01-02 ")+text, now.Location()); err == nil {
			if t.After(now) {
				t = t.AddDate(0, 0, -1)
			}
			return t, nil
		}
	}
	return time.Time{}, errors.New(`write 14:05, "2025-03-01 14:05:30", or 10m for ten minutes ago`)
}

// asks reports whether a person is there to confirm something.
func (o *operating) asks(yes bool) bool {
	return !yes && !o.json && term.IsTerminal(int(os.Stdin.Fd()))
}

func confirm(cmd *cobra.Command, question string) error {
	fmt.Fprint(cmd.ErrOrStderr(), question+" [y/N] ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
