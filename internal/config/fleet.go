package config

import (
	"go.yaml.in/yaml/v3"

	"icsdqn/internal/fleet"
	"icsdqn/internal/yamldoc"
)

func (c *Config) setFleet(file string) setter {
	var s fleet.Settings
	nearby := pathFrom(file)
	section := keys{
		"hub": values(&s.URLs, fleet.ParseURL),
		"ca":  value(&s.CA, nearby),
		"credential": value(&s.Credential, func(name string) (*fleet.Credential, error) {
			path, err := nearby(name)
			if err != nil {
				return nil, err
			}
			return fleet.LoadCredential(path)
		}),
	}
	return func(n *yaml.Node) error {
		switch err := section.set(n); {
		case err != nil || yamldoc.IsEmpty(n):
			return err
		case len(s.URLs) == 0:
			return errorAt(n, "the fleet has no hub; add its address, such as hub: hub.example:4222")
		case s.Credential == nil:
			return errorAt(n, "the fleet has no credential; add credential: FILE, made by 'icsdqn hub enrol'")
		}
		if _, err := s.TLS(s.Credential.Certificate); err != nil {
			return lineError{n.Line, err}
		}
		c.Fleet = &s
		return nil
	}
}
