package fleet

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"icsdqn/internal/disk"
	"icsdqn/internal/input"
)

const (
	credentialFormat   = 1
	maxCredentialBytes = 64 << 10
)

// A Credential is all that a gateway needs to join a fleet. It is a secret.
type Credential struct {
	Name string `json:"name"`
	// ID is in its subjects. It ends in a random part that other gateways do not
	// know, because NATS would send a reply to any subject that a request names.
	ID string `json:"id"`
	User
	// Key signs its messages. It is not the User's, which signs whatever a server asks.
	Key ed25519.PrivateKey `json:"key"`
	// Hub is the key that orders and networks must be signed with.
	Hub ed25519.PublicKey `json:"hub"`
	// Certificate is that of the hub's NATS server, in PEM.
	Certificate string `json:"certificate"`
}

// A User signs in to NATS.
type User struct {
	JWT  string `json:"jwt"`
	Seed string `json:"seed"`
}

type storedCredential struct {
	Format int `json:"icsdqn_credential"`
	Credential
}

// Save writes the credential, for its owner alone to read.
func (c *Credential) Save(path string) error {
	text, err := json.MarshalIndent(storedCredential{credentialFormat, *c}, "", "  ")
	if err == nil {
		err = disk.Write(path, append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; name a file in a folder that exists and is writable", path, disk.Cause(err))
	}
	return nil
}

// LoadCredential reads a file made by Save.
func LoadCredential(path string) (*Credential, error) {
	f, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxCredentialBytes))
	if err != nil {
		return nil, input.Explain(path, err)
	}
	c, err := parseCredential(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func parseCredential(text []byte) (*Credential, error) {
	var c storedCredential
	err := json.Unmarshal(text, &c)
	switch {
	case c.Format > credentialFormat:
		return nil, errors.New("the credential needs a newer icsdqn; upgrade")
	case err != nil || c.Format != credentialFormat || !c.whole():
		return nil, errors.New("not a whole credential; copy the file that 'icsdqn hub enrol' made, or enrol again")
	}
	return &c.Credential, nil
}

// whole finds damage now, which would otherwise show as a refusal at the hub.
func (c *Credential) whole() bool {
	claims, badJWT := jwt.DecodeUserClaims(c.JWT)
	pair, badSeed := nkeys.FromSeed([]byte(c.Seed))
	_, badCertificate := pinned(c.Certificate)
	if errors.Join(badJWT, badSeed, badCertificate) != nil || len(c.Key) != ed25519.PrivateKeySize || len(c.Hub) != ed25519.PublicKeySize {
		return false
	}
	user, _ := pair.PublicKey() // a seed always has one
	return user == claims.Subject && c.Name == claims.Name && strings.HasPrefix(c.ID, c.Name) &&
		claims.Pub.Allow.Contains(HealthTopic.Subject(c.ID)) && c.Key.Equal(ed25519.NewKeyFromSeed(c.Key.Seed()))
}

func (c *Credential) public() ed25519.PublicKey { return c.Key.Public().(ed25519.PublicKey) }
