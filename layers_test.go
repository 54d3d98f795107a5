// Package icsdqn holds no code. Its test keeps imports pointing one way.
package icsdqn

import (
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// layers reads the table of packages in docs/architecture.md, so that the
// manual and the code cannot part. A package's layer is its row.
func layers(t *testing.T) map[string]int {
	text, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(text), "\n## Packages\n")
	table, _, _ = strings.Cut(table, "\n## ")
	layerOf := map[string]int{}
	for layer, row := range regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(table, -1) {
		for _, entry := range regexp.MustCompile("`([\\w/]+)(?:\\{(.*?)\\})?`").FindAllStringSubmatch(row[1], -1) {
			for name := range strings.SplitSeq(entry[2], ",") {
				layerOf[entry[1]+name] = layer
			}
		}
	}
	return layerOf
}

func TestImportsPointUpward(t *testing.T) {
	layerOf := layers(t)
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if dir == "tools" || dir == ".git" || entry.Name() == "testdata" {
			return fs.SkipDir
		}
		pkg, _ := build.ImportDir(dir, 0) // a folder without Go has no files
		if len(pkg.GoFiles) == 0 {
			return nil
		}
		layer, listed := layerOf[dir]
		if !listed {
			t.Errorf("docs/architecture.md does not list %s", dir)
			return nil
		}
		for _, path := range pkg.Imports {
			if name, ours := strings.CutPrefix(path, "icsdqn/"); ours && layerOf[name] >= layer {
				t.Errorf("%s imports %s, which is not above it in docs/architecture.md", dir, name)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
