package gateway

import (
	"context"

	"icsdqn/internal/config"
	"icsdqn/internal/steward"
)

// Check reports what Open would refuse in c, short of listening and writing.
func Check(c config.Config) error {
	model, err := steward.Check(c)
	if err != nil {
		return err
	}
	return checkMotion(c.Motion, c.Mode, model)
}

// Reload puts new settings in force between two messages, and reads the model
// again. After an error the old settings stand, whole. It drops only the
// connections of devices that c no longer has.
func (g *Gateway) Reload(c config.Config) error {
	if err := g.steward.Reload(context.Background(), c, func() error { return g.links.apply(&c) }); err != nil {
		return err
	}
	g.announce(c)
	return nil
}
