package hub

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"

	"github.com/nats-io/nkeys"

	"icsdqn/internal/fleet"
)

// forever is when the hub's certificate and its revocations end. A gateway's
// clock may be anywhere, and a fleet must not fall apart on an anniversary.
var forever = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// keys are a hub's secrets. They are made once, and never change.
type keys struct {
	// Operator vouches to NATS for the two accounts: the fleet's, which vouches
	// for the gateways, and the servers' own.
	Operator nkey `json:"operator"`
	Account  nkey `json:"account"`
	System   nkey `json:"system"`
	// Signing signs orders and networks.
	Signing ed25519.PrivateKey `json:"signing"`
	// Certificate and CertificateKey are for the NATS server's TLS, in PEM.
	Certificate    string `json:"certificate"`
	CertificateKey string `json:"certificate_key"`
}

// An nkey is a NATS key pair, stored as its seed.
type nkey struct{ nkeys.KeyPair }

func newNkey(role nkeys.PrefixByte) nkey {
	pair, _ := nkeys.CreatePair(role) // only randomness could fail, and that never returns
	return nkey{pair}
}

func (k nkey) public() string {
	public, _ := k.PublicKey() // a seed always has one
	return public
}

func (k nkey) MarshalText() ([]byte, error) { return k.Seed() }

func (k *nkey) UnmarshalText(seed []byte) (err error) {
	k.KeyPair, err = nkeys.FromSeed(seed)
	return err
}

func newKeys() (*keys, error) {
	k := &keys{Operator: newNkey(nkeys.PrefixByteOperator), Account: newNkey(nkeys.PrefixByteAccount), System: newNkey(nkeys.PrefixByteAccount)}
	_, k.Signing, _ = ed25519.GenerateKey(nil)
	private, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: fleet.ServerName}, DNSNames: []string{fleet.ServerName},
		NotBefore: time.Unix(0, 0), NotAfter: forever,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, badCertificate := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, badKey := x509.MarshalPKCS8PrivateKey(private)
	k.Certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	k.CertificateKey = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return k, errors.Join(badCertificate, badKey)
}

func (k *keys) whole() bool {
	return k.Operator.KeyPair != nil && k.Account.KeyPair != nil && k.System.KeyPair != nil && len(k.Signing) == ed25519.PrivateKeySize
}

func (k *keys) verifying() ed25519.PublicKey { return k.Signing.Public().(ed25519.PublicKey) }
