package config

import (
	"cmp"
	"net/netip"

	"icsdqn/agent"
	"icsdqn/features"
	"icsdqn/internal/pointmap"
)

// Learning is what a gateway may spend on learning, and what it is told.
type Learning struct {
	// PoolMiB and LearnerPercent are 0 for their defaults.
	PoolMiB, LearnerPercent int
	// Map is the point map that learn mode trains with.
	Map []features.Declaration
	// Network is the kind that learn mode trains.
	Network agent.Kind
}

// PoolBytes is the most disk that recorded traffic takes.
func (l *Learning) PoolBytes() int64 { return int64(cmp.Or(l.PoolMiB, 1024)) << 20 }

// LearnerShare is the share of one core that background training may take.
func (l *Learning) LearnerShare() float64 { return float64(cmp.Or(l.LearnerPercent, 25)) / 100 }

func (l *Learning) setLearning(file string) setter {
	return keys{
		"pool_mib":    value(&l.PoolMiB, integer(128, 100_000)),
		"cpu_percent": value(&l.LearnerPercent, integer(1, 100)),
		"network": value(&l.Network, func(name string) (kind agent.Kind, err error) {
			err = kind.UnmarshalText([]byte(name))
			return kind, err
		}),
		"map": value(&l.Map, func(name string) ([]features.Declaration, error) {
			path, err := pathFrom(file)(name)
			if err != nil {
				return nil, err
			}
			return pointmap.Read(path)
		}),
	}.set
}

// OnlyDevice returns the address of the one device, if the gateway can see no other.
func (c *Config) OnlyDevice() (_ netip.Addr, ok bool) {
	if len(c.Modbus.Devices) != 1 || len(c.Passive) > 0 {
		return netip.Addr{}, false
	}
	return c.Modbus.Devices[0].KnownAs, true
}
