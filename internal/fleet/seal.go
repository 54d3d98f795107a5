package fleet

import (
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"icsdqn/internal/packed"
)

// A sealed message is the format's number, a signature, and gzipped JSON.
const (
	format     = 1
	headerSize = 1 + ed25519.SignatureSize
	// MaxMessage leaves room for headers under NATS's default limit of 1 MiB.
	MaxMessage = 1000 << 10
	// maxOpened bounds a message once it is decompressed.
	maxOpened = 8 << 20
)

// ErrSignature tells of a message that was changed, or is not its sender's.
var ErrSignature = errors.New("its signature is wrong")

var errTooLarge = fmt.Errorf("it is over the limit of %d KiB", MaxMessage>>10)

// signed covers the subject, so a message cannot be passed off on another.
func signed(subject string, body []byte) []byte {
	return slices.Concat([]byte{format}, []byte(subject), []byte{0}, body)
}

// Seal encodes and signs a message for one subject.
func Seal[T any](key ed25519.PrivateKey, subject string, message T) ([]byte, error) {
	body, err := packed.Encode(message, gzip.DefaultCompression)
	if err != nil {
		return nil, err
	}
	if headerSize+len(body) > MaxMessage {
		return nil, errTooLarge
	}
	return slices.Concat([]byte{format}, ed25519.Sign(key, signed(subject, body)), body), nil
}

func verify(key ed25519.PublicKey, subject string, sealed []byte) error {
	switch {
	case len(sealed) < headerSize || len(sealed) > MaxMessage:
		return ErrSignature
	case sealed[0] != format:
		return fmt.Errorf("it is damaged, or in format %d, which needs another version of icsdqn", sealed[0])
	case !ed25519.Verify(key, signed(subject, sealed[headerSize:]), Signature(sealed)):
		return ErrSignature
	}
	return nil
}

// Signature returns the part of a sealed message that stands for all of it.
func Signature(sealed []byte) []byte { return sealed[1:headerSize] }

// Unseal decodes a message, but nothing of it before its signature holds.
func Unseal[T any](key ed25519.PublicKey, subject string, sealed []byte) (message T, err error) {
	if err := verify(key, subject, sealed); err != nil {
		return message, err
	}
	if message, err = packed.Decode[T](sealed[headerSize:], maxOpened); err != nil {
		return message, fmt.Errorf("it cannot be read: %w", err)
	}
	return message, nil
}

// Publish returns once JetStream has stored a sealed message. Sent again, it is
// stored once. Its ID cannot be guessed, so no one else can use it up.
func Publish(ctx context.Context, js jetstream.JetStream, subject string, sealed []byte) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	id := sha256.Sum256(sealed)
	_, err := js.Publish(ctx, subject, sealed, jetstream.WithMsgID(hex.EncodeToString(id[:16])))
	return err
}
