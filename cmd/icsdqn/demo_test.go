package main

import (
	"testing"

	"icsdqn/internal/testenv"
)

func TestDemo(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	runScripts(t, "demo", nil)
}
