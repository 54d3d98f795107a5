package main

import (
	"testing"

	"icsdqn/internal/testenv"
)

func TestHub(t *testing.T) {
	t.Parallel()
	runScripts(t, "hub", nil)
}

func TestFleetDemo(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	runScripts(t, "fleet", nil)
}
