//go:build !linux

package capture

import "errors"

type ring struct{}

func openRing(string) (*ring, error) { return nil, errors.New("passive placement needs Linux") }

func (*ring) next(*packet) error { return errSilence }
func (*ring) newDrops() uint64   { return 0 }
func (*ring) close()             {}
