//go:build pinned

// Package pinned keeps the chosen dependencies in go.mod until code imports them.
package pinned

import (
	_ "github.com/dgraph-io/badger/v4"
	_ "github.com/google/renameio/v2"
	_ "github.com/gopacket/gopacket/pcapgo"
	_ "github.com/simonvetter/modbus"
	_ "go.uber.org/goleak"
	_ "go.yaml.in/yaml/v3"
	_ "go4.org/unsafe/assume-no-moving-gc"
	_ "golang.org/x/sync/errgroup"
	_ "golang.org/x/sys/cpu"
	_ "golang.org/x/text/encoding/unicode"
	_ "gonum.org/v1/gonum/blas/gonum"
	_ "gonum.org/v1/plot/plotter"
	_ "gorgonia.org/gorgonia"
	_ "gorgonia.org/tensor"
	_ "pgregory.net/rapid"
)
