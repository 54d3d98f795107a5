package main

import "testing"

func TestHub(t *testing.T) {
	t.Parallel()
	runScripts(t, "hub", nil)
}

func TestFleetDemo(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains three networks")
	}
	t.Parallel()
	runScripts(t, "fleet", nil)
}
