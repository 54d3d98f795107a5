// Package config reads the files that an engineer writes: the gateway's
// settings and the rules. Every mistake is refused with its line number.
//
// A section is a table of keys (yaml.go), so a new setting is one more row.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"go.yaml.in/yaml/v3"

	"icsdqn/internal/fleet"
	"icsdqn/internal/proxy"
	"icsdqn/policy"
)

// DefaultData is the data folder's name, unless one is given.
const DefaultData = "icsdqn-data"

// Config is a gateway's settings, checked and with the defaults filled in.
type Config struct {
	Mode policy.Mode
	// Data is the folder of the pool, the verdicts and the checkpoints.
	Data string
	// Model, if not empty, is the checkpoint to judge with in place of the one
	// in Data. Learn mode writes a copy of its checkpoint there.
	Model string

	// Rules is nil if there are none.
	Rules *policy.Rules

	// Modbus is the devices that the gateway stands in front of.
	Modbus proxy.Settings
	// Passive is the network interfaces that it only listens to.
	Passive []string
	Motion
	Learning
	Appliance
	// Fleet is nil for a gateway that stands alone.
	Fleet *fleet.Settings
}

// Load reads a configuration file.
func Load(path string) (Config, error) {
	c := Config{Modbus: proxy.Settings{Limits: proxy.DefaultLimits}}
	nearby := pathFrom(path)
	c.Data, _ = nearby(DefaultData)
	var rules string
	devices := deviceList{settings: &c.Modbus}
	file := keys{
		"mode":        value(&c.Mode, policy.ParseMode),
		"data":        value(&c.Data, nearby),
		"model":       value(&c.Model, nearby),
		"rules":       value(&rules, nearby),
		"devices":     each(devices.add),
		"transparent": transparentKeys(&c.Modbus).set,
		"passive":     values(&c.Passive, text),
		"actions":     actionKeys(&c.Modbus.Actions).set,
		"ethercat":    c.setEtherCAT(path),
		"arm":         c.setArm,
		"console":     c.setConsole(path),
		"events":      c.setEvents(path),
		"learning":    c.setLearning(path),
		"fleet":       c.setFleet(path),
		"limits":      limitKeys(&c.Modbus.Limits).set,
	}
	err := readFile(path, func(root *yaml.Node) error {
		if err := file.set(root); err != nil {
			return err
		}
		slices.Sort(c.Passive)
		c.Passive = slices.Compact(c.Passive)
		switch {
		case c.Mode == 0:
			return errors.New("there is no mode; add mode: learn, monitor or enforce")
		case len(c.Modbus.Devices) == 0 && len(c.Passive) == 0 && c.EtherCAT == nil:
			return errors.New("there is nothing to guard; add devices, ethercat or a passive interface")
		}
		return cmp.Or(c.check(), devices.check())
	})
	if err == nil && rules != "" {
		err = c.LoadRules(rules)
	}
	return c, err
}

// LoadRules reads the rules for c's devices.
func (c *Config) LoadRules(path string) (err error) {
	if c.Rules, err = LoadRules(path); err != nil {
		return err
	}
	if err := checkRuleDevices(c); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	c.Modbus.Urgent, c.Modbus.MayBeUrgent = c.Rules.Urgent, c.Rules.MayBeUrgent
	return nil
}

// DeviceAddresses returns the addresses that the devices have in Records.
func (c *Config) DeviceAddresses() (known []netip.Addr) {
	for _, d := range c.Modbus.Devices {
		known = append(known, d.KnownAs)
	}
	return known
}

// OneDevice returns the settings of a gateway with one listener and one
// Modbus/TCP device, both given as HostPort returns them.
func OneDevice(mode policy.Mode, listen, device string) (Config, error) {
	address, err := resolve(device)
	if err != nil {
		return Config{}, err
	}
	d := proxy.Device{Listen: []string{listen}, Endpoint: proxy.Endpoint{Address: address}}.WithDefaults()
	c := Config{Mode: mode, Data: DefaultData, Modbus: proxy.Settings{Devices: []proxy.Device{d}, Limits: proxy.DefaultLimits}}
	return c, checkNoLoop(address, []string{listen})
}
