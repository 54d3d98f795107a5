// Command icsdqn is a defensive gateway for industrial control networks.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	root := &cobra.Command{
		Use:           "icsdqn",
		Short:         "A defensive gateway for industrial control networks",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		alertsCommand(),
		approveCommand(),
		armCommand(),
		auditCommand(),
		checkpointsCommand(),
		consoleCommand(),
		decodeCommand(),
		demoCommand(),
		evalCommand(),
		hubCommand(),
		modeCommand(),
		releaseCommand(),
		runCommand(),
		scanCommand(),
		statusCommand(),
		trainCommand(),
		verdictCommand(),
		versionCommand(),
		windowCommand(),
	)

	// Cobra has checked the command line by the time that it calls this.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return
	}
	message := strings.Join(strings.Fields(err.Error()), " ")
	if !started || errors.As(err, new(usageError)) {
		fmt.Fprintf(os.Stderr, "icsdqn: %s; see '%s --help'\n", message, cmd.CommandPath())
		os.Exit(exitUsage)
	}
	fmt.Fprintf(os.Stderr, "icsdqn: %s\n", message)
	os.Exit(exitFailed)
}

// A usageError is a mistake on the command line that cobra cannot see.
type usageError struct{ error }
