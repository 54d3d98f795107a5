package hub

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"icsdqn/internal/disk"
	"icsdqn/internal/fleet"
)

// newUser returns a user of an account, and its public key. Without
// permissions it may do all that the account may.
func newUser(account nkey, name string, publish, subscribe []string) (user fleet.User, public string, err error) {
	key := newNkey(nkeys.PrefixByteUser)
	claims := jwt.NewUserClaims(key.public())
	claims.Name, claims.Pub.Allow, claims.Sub.Allow = name, publish, subscribe
	seed, _ := key.Seed() // it was made from one
	token, err := claims.Encode(account)
	return fleet.User{JWT: token, Seed: string(seed)}, key.public(), err
}

// accountClaims returns the fleet's account, which lists the revoked gateways.
func (k *keys) accountClaims(roster []Enrolment) (string, error) {
	claims := jwt.NewAccountClaims(k.Account.public())
	claims.Name = "icsdqn"
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, MemoryStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	for _, e := range roster {
		if e.revoked() {
			claims.RevokeAt(e.User, forever)
		}
	}
	return claims.Encode(k.Operator)
}

// trust returns what a NATS server needs to believe the hub.
func (k *keys) trust() (operator, system string, err error) {
	operatorClaims, systemClaims := jwt.NewOperatorClaims(k.Operator.public()), jwt.NewAccountClaims(k.System.public())
	operatorClaims.Name, systemClaims.Name = "icsdqn", "SYS"
	operator, badOperator := operatorClaims.Encode(k.Operator)
	system, badSystem := systemClaims.Encode(k.Operator)
	return operator, system, errors.Join(badOperator, badSystem)
}

const clusterSettings = `# Lets a NATS server carry an icsdqn fleet. Include it in each server's settings.
# Relative paths are taken from the server's working directory.

# The hub vouches for its gateways, and tells the servers which are revoked.
operator: %[1]q
system_account: %[2]q
resolver: { type: full, dir: "icsdqn-accounts", interval: "10s" }
resolver_preload: { %[2]s: %[3]q }
`

// WriteCluster writes into dir what a NATS cluster has to be given: settings,
// and a TLS certificate with its key.
func (f Folder) WriteCluster(dir string) error {
	k, err := f.keys(true)
	if err != nil {
		return err
	}
	operator, system, err := k.trust()
	if err != nil {
		return err
	}
	settings, certificate := filepath.Join(dir, "icsdqn.conf"), filepath.Join(dir, "icsdqn-tls.pem")
	if err = disk.MakeFolder(dir); err == nil {
		err = errors.Join(
			disk.Write(settings, fmt.Appendf(nil, clusterSettings, operator, k.System.public(), system)),
			disk.Write(certificate, []byte(k.Certificate+k.CertificateKey)),
		)
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w; name another folder", dir, disk.Cause(err))
	}
	return nil
}
