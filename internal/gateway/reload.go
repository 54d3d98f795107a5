package gateway

import (
	"errors"

	"icsdqn/internal/config"
	"icsdqn/policy"
)

// Check reports what Open would refuse in c, short of listening and writing.
func Check(c config.Config) error {
	_, err := loadModel(&c)
	return err
}

// Reload puts new settings in force between two messages, and reads the model
// again. After an error the old settings stand, whole. It drops only the
// connections of devices that c no longer has.
func (g *Gateway) Reload(c config.Config) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	switch {
	case g.stopping:
		return errors.New("the gateway is stopping")
	case c.Data != g.settings.Data:
		return errors.New("the data folder cannot change while the gateway runs; restart it")
	case c.Mode == policy.Learn && g.learning == nil:
		return errNoPool
	case c.Mode == policy.Learn && c.Model != g.settings.Model:
		return errors.New("where learn mode writes its model cannot change while the gateway runs; restart it")
	}
	loaded, err := loadModel(&c)
	if err != nil {
		return err
	}
	if err := g.motion.allows(c.Motion, c.Mode, loaded.model); err != nil {
		return err
	}
	if err := g.links.apply(&c); err != nil {
		return err
	}
	g.settings = c
	g.use(c.Mode, loaded.model)
	g.announce(loaded)
	return nil
}
