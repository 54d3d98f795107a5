package main

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"

	"icsdqn/internal/config"
	"icsdqn/internal/control"
)

// operating is the flags of every command that operates a running gateway.
type operating struct {
	data, file string
	json       bool
}

// addTo gives the flags to cmd and its subcommands.
func (o *operating) addTo(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&o.data, "data", config.DefaultData, "the gateway's data folder, `DIR`")
	flags.StringVar(&o.file, "config", "", "the gateway's settings `FILE`, to find its data folder")
	flags.BoolVar(&o.json, "json", false, "write JSON")
	cmd.MarkFlagsMutuallyExclusive("data", "config")
}

// folder returns the data folder that the flags name.
func (o *operating) folder() (string, error) {
	if o.file != "" {
		return config.DataFolder(o.file)
	}
	return o.data, nil
}

// call asks the gateway that the flags name.
func call[In, Out any](cmd *cobra.Command, o *operating, route control.Route[In, Out], in In) (out Out, err error) {
	dir, err := o.folder()
	if err != nil {
		return out, err
	}
	return route.Call(cmd.Context(), control.NewClient(dir, userName()), in)
}

// show calls the route and writes its answer, as JSON or through text.
func show[In, Out any](cmd *cobra.Command, o *operating, route control.Route[In, Out], in In, text func(io.Writer, Out)) error {
	out, err := call(cmd, o, route, in)
	if err != nil {
		return err
	}
	if o.json {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(out)
	}
	text(cmd.OutOrStdout(), out)
	return nil
}

// userName is the person at the terminal, also behind sudo.
func userName() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return cmp.Or(os.Getenv("SUDO_USER"), name)
}
