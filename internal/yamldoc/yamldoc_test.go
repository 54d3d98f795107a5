package yamldoc

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestRefusals(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for text, want := range map[string]string{
		laughs: "aliases stand for too much",
		"[&a " + strings.Repeat("x", 100_000) + strings.Repeat(", *a", 1000) + "]": "aliases stand for too much",

		"a: &self [*self]":                   "nested too deeply",
		strings.Repeat("[", 100_000):         "depth",
		strings.Repeat("#", MaxBytes+1):      "larger than 16 MiB",
		"[" + strings.Repeat("0,", maxMarks): "more than 1000000",
		strings.Repeat("-\n", maxMarks+1):    "more than 1000000",
		"a: 1\n---\n# nothing\n---\nb: 2\n":  "line 4: a second document",
		"a:\n\tb: 1\n":                       "not tabs",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

// checkBounded holds for any text: it is refused in one line, or has no alias
// left and no more nodes than its marks let Parse expect.
func checkBounded(t *testing.T, text string) {
	t.Helper()
	root, err := Parse([]byte(text))
	if err != nil {
		if strings.ContainsAny(err.Error(), "\r\n") {
			t.Fatalf("%q gave %q", text, err)
		}
		return
	}
	nodes := map[*yaml.Node]bool{}
	var visit func(*yaml.Node)
	visit = func(n *yaml.Node) {
		if nodes[n] = true; n.Kind == yaml.AliasNode {
			t.Fatalf("%q keeps an alias", text)
		}
		for _, child := range n.Content {
			visit(child)
		}
	}
	if visit(root); len(nodes) > 4*(marks([]byte(text))+1) {
		t.Fatalf("%q has %d nodes", text, len(nodes))
	}
}

func TestRandomText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", " ", "\n", "  ", ": ", ":", "- ", "? ", ",", "[", "]", "{", "}", "&x ", "*x", `"b"`, "---\n"}
	for range 20_000 {
		var text strings.Builder
		for range random.IntN(14) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkBounded(t, text.String())
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a: &x [1, {b: 2}]\nc:\n  - *x\n")
	f.Fuzz(checkBounded)
}
