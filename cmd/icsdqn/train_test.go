package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"icsdqn/internal/testenv"
)

func TestTrain(t *testing.T) {
	testenv.Long(t)
	runScripts(t, "train", func(env *testscript.Env) error {
		normal, errNormal := gasCapture(1, 400)
		attacked, errAttacked := gasCapture(1, 20, 10)
		idle, errIdle := gasCapture(1, 0)
		if err := errors.Join(errNormal, errAttacked, errIdle); err != nil {
			return err
		}
		return writeInputs(env, map[string][]byte{
			"normal.pcap":   normal,
			"attacked.pcap": attacked,
			"cut.pcap":      normal[:len(normal)-5],
			"idle.pcap":     idle,
			"gas.csv":       gasDataset(300, 0, true),
			"nolabels.csv":  gasDataset(10, 0, false),
			"empty":         nil,
		})
	})
}

func writeInputs(env *testscript.Env, files map[string][]byte) (err error) {
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(env.WorkDir, name), data, 0o600))
	}
	return err
}
