package main

import "testing"

func TestDemo(t *testing.T) {
	t.Parallel()
	runScripts(t, "demo", nil)
}
