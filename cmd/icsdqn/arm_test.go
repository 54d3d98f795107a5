package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/internal/armlog"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/statemonitor"
)

func TestArm(t *testing.T) {
	testenv.Long(t)
	runScripts(t, "arm", func(env *testscript.Env) error {
		save := func(name string, run statemonitor.Run) error {
			return armlog.Save(filepath.Join(env.WorkDir, name), []armlog.Recording{{Run: run}})
		}
		err := errors.Join(
			save("labelled.csv", sim.NewArm(1, 20).Cycles(15)),
			save("normal.csv", sim.NewArm(2, sim.ArmRate).Cycles(2)),
			save("missed.csv", sim.NewArm(3, sim.ArmRate).Perform(statemonitor.Approach, statemonitor.Place, statemonitor.Return)),
		)
		labelled, readErr := os.ReadFile(filepath.Join(env.WorkDir, "labelled.csv"))
		raw := regexp.MustCompile(`(?m),\w+$`).ReplaceAll(labelled, nil)
		return errors.Join(err, readErr, os.WriteFile(filepath.Join(env.WorkDir, "raw.csv"), raw, 0o600))
	})
}
