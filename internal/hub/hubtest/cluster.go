// Package hubtest gives tests and benchmarks a NATS cluster whose nodes can be
// killed, and links that can be cut. All of it is on loopback.
package hubtest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"icsdqn/internal/hub"
	"icsdqn/internal/testenv"
)

const nodeVariable = "ICSDQN_TEST_NATS_NODE"

// ServeIfNode is for TestMain. It never returns in a process that is a Node.
func ServeIfNode() {
	settings := os.Getenv(nodeVariable)
	if settings == "" {
		return
	}
	options, err := server.ProcessConfigFile(settings)
	var s *server.Server
	if err == nil {
		s, err = server.NewServer(options)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	s.ConfigureLogger()
	s.Start()
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test's process ends
	os.Exit(0)
}

// A Node is a NATS server in a process of its own.
type Node struct {
	Name, Address string
	// Dir is its working directory, with the files of 'icsdqn hub cluster'.
	Dir string
	cmd *exec.Cmd
}

// StartCluster starts three nodes, set up as docs/fleet.md says.
func StartCluster(tb testing.TB, folder hub.Folder) (nodes []*Node) {
	tb.Helper()
	addresses := testenv.FreeAddresses(tb, 6)
	routes := "nats://" + strings.Join(addresses[3:], `", "nats://`)
	for i := range 3 {
		nodes = append(nodes, startNode(tb, folder, fmt.Sprint("node", i), addresses[i], fmt.Sprintf(`
include "icsdqn.conf"
tls { cert_file: "icsdqn-tls.pem", key_file: "icsdqn-tls.pem", timeout: 10 }
# Not advertised, or a gateway would find a way round its Link.
cluster { name: plant, listen: %q, routes: ["%s"], no_advertise: true }`, addresses[3+i], routes)))
	}
	return nodes
}

// StartNode starts a server that stands alone, with more settings.
func StartNode(tb testing.TB, folder hub.Folder, more string) *Node {
	tb.Helper()
	return startNode(tb, folder, "alone", testenv.FreeAddresses(tb, 1)[0], more)
}

func startNode(tb testing.TB, folder hub.Folder, name, address, more string) *Node {
	tb.Helper()
	n := &Node{Name: name, Address: address, Dir: tb.TempDir()}
	testenv.Must(tb, folder.WriteCluster(n.Dir))
	settings := filepath.Join(n.Dir, "nats.conf")
	testenv.Must(tb, os.WriteFile(settings, fmt.Appendf(nil, `
server_name: %s
listen: %q
log_file: "log"
authorization { timeout: 10 }
jetstream { store_dir: "store" }
%s`, name, address, more), 0o600))

	self, err := os.Executable()
	testenv.Must(tb, err)
	n.cmd = exec.Command(self)
	n.cmd.Dir, n.cmd.Env, n.cmd.Stderr = n.Dir, append(os.Environ(), nodeVariable+"="+settings), os.Stderr
	_, err = n.cmd.StdinPipe()
	testenv.Must(tb, err)
	testenv.Must(tb, n.cmd.Start())
	tb.Cleanup(n.Kill)
	testenv.Await(tb, name+" to start", func() bool { return strings.Contains(n.Log(), "Server is ready") })
	return n
}

// Kill gives the node no chance to hand anything over.
func (n *Node) Kill() { _, _ = n.cmd.Process.Kill(), n.cmd.Wait() }

// Log returns what the node has logged.
func (n *Node) Log() string {
	text, _ := os.ReadFile(filepath.Join(n.Dir, "log")) // empty until it has started
	return string(text)
}
