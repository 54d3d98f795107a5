package config

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"icsdqn/internal/access"
	"icsdqn/internal/events"
	"icsdqn/internal/yamldoc"
)

// Appliance is how people and other systems watch a gateway.
type Appliance struct {
	// Console is off unless it has an address.
	Console access.Settings
	Events  events.Settings
}

func (a *Appliance) setConsole(file string) setter {
	c, nearby := &a.Console, pathFrom(file)
	section := keys{
		"listen":      value(&c.Listen, access.ParseAddress),
		"certificate": value(&c.Certificate, nearby),
		"key":         value(&c.Key, nearby),
	}
	return func(n *yaml.Node) error {
		if err := section.set(n); err != nil || yamldoc.IsEmpty(n) {
			return err
		}
		err := errors.New("the console has no address; add listen: 127.0.0.1:8502")
		if c.Listen.IsValid() {
			err = c.Check()
		}
		if err != nil {
			return lineError{n.Line, err}
		}
		return nil
	}
}

func (a *Appliance) setEvents(file string) setter {
	e := &a.Events
	return keys{
		"file":       value(&e.File, pathFrom(file)),
		"file_mib":   value(&e.FileMiB, integer(1, 100_000)),
		"old_files":  value(&e.OldFiles, integer(1, 1000)),
		"per_second": value(&e.PerSecond, integer(1, 1_000_000)),
		"syslog":     value(&e.Syslog, events.ParseSyslog),
	}.set
}
