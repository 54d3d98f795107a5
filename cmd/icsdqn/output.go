package main

import (
	"fmt"
	"os"

	"icsdqn/checkpoints"
)

// checkOutput fails early for a file that cannot or must not be written. An
// empty path asks for no file.
func checkOutput(path string, inputs ...string) error {
	if path == "" {
		return nil
	}
	if out, err := os.Stat(path); err == nil {
		for _, input := range inputs {
			if in, err := os.Stat(input); err == nil && os.SameFile(in, out) {
				return usageError{fmt.Errorf("%s is also an input, and would be lost; name another file", path)}
			}
		}
	}
	return checkpoints.CheckWritable(path)
}
