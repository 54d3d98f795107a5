package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// DataFolder returns the data folder that a configuration file names. It
// checks nothing else, so a gateway can be operated while its file is edited.
func DataFolder(path string) (string, error) {
	nearby := pathFrom(path)
	dir, _ := nearby(DefaultData)
	err := readFile(path, func(root *yaml.Node) error {
		for pair := range slices.Chunk(root.Content, 2) {
			if len(pair) == 2 && canonical(pair[0].Value) == "data" {
				return value(&dir, nearby)(pair[1])
			}
		}
		return nil
	})
	return dir, err
}
