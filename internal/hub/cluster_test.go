package hub_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"icsdqn/internal/control"
	"icsdqn/internal/fleet"
	"icsdqn/internal/hub"
	"icsdqn/internal/hub/hubtest"
	"icsdqn/internal/testenv"
)

func startOnCluster(t *testing.T) (*testHub, []*hubtest.Node) {
	t.Helper()
	testenv.Long(t)
	settings := embedded(t)
	nodes := hubtest.StartCluster(t, settings.Folder)
	for _, n := range nodes {
		settings.Cluster.URLs = append(settings.Cluster.URLs, n.Address)
	}
	return startHub(t, settings, false), nodes
}

func TestNoVerdictIsLostOrAppliedTwice(t *testing.T) {
	t.Parallel()
	t.Run("the orders' leader dies", func(t *testing.T) {
		testFailures(t, func(h *testHub) string {
			orders, err := h.JetStream().Stream(t.Context(), fleet.OrderStream)
			must(t, err)
			return orders.CachedInfo().Cluster.Leader
		})
	})
	t.Run("the hub's server dies", func(t *testing.T) {
		testFailures(t, func(h *testHub) string { return h.JetStream().Conn().ConnectedServerName() })
	})
}

func testFailures(t *testing.T, victim func(*testHub) string) {
	t.Parallel()
	h, nodes := startOnCluster(t)
	link := hubtest.NewLink(t, h.servers().URLs...)
	c := startCell(t, h.enrol("cell"), fleet.Servers{URLs: link.Addresses})
	var want []string
	judge := func(api *control.Client, when string) {
		t.Helper()
		for range 3 {
			v := c.scout(uint16(len(want)))
			v.Note = fmt.Sprint(len(want), " ", when)
			want = append(want, v.Note)
			give(t, api, v)
		}
	}
	judge(h.api("cell"), "with all well")
	h.hasLessons("cell", len(want))
	h.sees("cell", "no order waiting", func(g hub.Gateway) bool { return g.Orders == 0 })

	link.Set(hubtest.OneWay)
	h.sees("cell", "silence", func(g hub.Gateway) bool { return g.Silent })
	judge(h.api("cell"), "with acknowledgements lost")
	t.Logf("%d verdicts were applied and not acknowledged", len(c.verdicts())-3)
	link.Set(hubtest.Down)

	dying := victim(h)
	nodes[slices.IndexFunc(nodes, func(n *hubtest.Node) bool { return n.Name == dying })].Kill()
	judge(h.api("cell"), "at the hub, with a node just killed")
	judge(c.api(), "at the gateway, cut off")

	// A crash loses the record of the orders, after the verdicts were stored.
	c.stop()
	must(t, os.Remove(filepath.Join(c.settings.Data, "fleet", "ledger.json")))
	c.start()
	judge(c.api(), "at the gateway, restarted")
	link.Set(hubtest.Up)
	judge(h.api("cell"), "on two nodes")

	h.sees("cell", "all caught up", func(g hub.Gateway) bool {
		return g.Lessons >= len(want) && g.Orders == 0 && g.Health.Queued == 0 && !g.Silent
	})
	h.hasLessons("cell", len(want))
	var got []string
	for _, v := range c.verdicts() {
		got = append(got, v.Note)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the gateway has\n%q, want\n%q", got, want)
	}
}

func TestServerWithItsOwnOperatorAndCertificate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name string, content []byte, err error) string {
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	key := func(pair nkeys.KeyPair, err error) (nkeys.KeyPair, string) {
		must(t, err)
		public, err := pair.PublicKey()
		must(t, err)
		return pair, public
	}
	encode := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		must(t, err)
		return token
	}
	operator, operatorID := key(nkeys.CreateOperator())
	system, systemID := key(nkeys.CreateAccount())
	user, userID := key(nkeys.CreateUser())

	settings := embedded(t)
	must(t, settings.Folder.WriteCluster(dir))
	written, err := os.ReadFile(filepath.Join(dir, "icsdqn.conf"))
	must(t, err)
	hubOperator := regexp.MustCompile(`operator: (".*")`).FindSubmatch(written)[1]

	// These are the rights that docs/fleet.md asks for.
	rights := jwt.NewUserClaims(userID)
	rights.Pub.Allow.Add("$SYS.REQ.ACCOUNT.*.CLAIMS.UPDATE")
	rights.Sub.Allow.Add("_INBOX.>", "$SYS.SERVER.*.CLIENT.AUTH.ERR")
	seed, _ := user.Seed()
	creds, err := jwt.FormatUserConfig(encode(rights, system), seed)
	settings.SystemCredential = write("system.creds", creds, err)

	web := httptest.NewTLSServer(nil) // for its certificate, which is valid for example.com and 127.0.0.1
	web.Close()
	settings.Cluster.CA = write("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), nil)
	private, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	keyFile := write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), err)

	node := hubtest.StartNode(t, settings.Folder, fmt.Sprintf(`
operator: [%q, %s]
system_account: %q
resolver: { type: full, dir: "accounts" }
resolver_preload: { %[3]s: %[4]q }
tls { cert_file: %q, key_file: %q, timeout: 10 }`,
		encode(jwt.NewOperatorClaims(operatorID), operator), hubOperator, systemID, encode(jwt.NewAccountClaims(systemID), operator), settings.Cluster.CA, keyFile))
	settings.Cluster.URLs = hubtest.NewLink(t, node.Address).Addresses // on 127.0.0.1

	h := startHub(t, settings, false)
	c := startCell(t, h.enrol("cell"), h.servers())
	h.sees("cell", "a report", func(g hub.Gateway) bool { return !g.Seen.IsZero() })
	must(t, settings.Folder.Revoke("cell"))
	h.logs(`refused a revoked gateway`)
	c.logs(`the credential is refused`)
}
