package fleet

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"icsdqn/internal/testenv"
)

var (
	testKey    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	testPublic = testKey.Public().(ed25519.PublicKey)
)

var must = testenv.Must

func TestSealHoldsOnlyForItsBytesAndSubject(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := Question{ID: rapid.String().Draw(t, "id")}
		sealed, err := Seal(testKey, "a", sent)
		must(t, err)
		if got, err := Unseal[Question](testPublic, "a", sealed); err != nil || got != sent {
			t.Fatalf("got %v, %v", got, err)
		}
		at := rapid.IntRange(0, len(sealed)-1).Draw(t, "at")
		flipped := bytes.Clone(sealed)
		flipped[at] ^= rapid.ByteMin(1).Draw(t, "bits")
		for subject, changed := range map[string][][]byte{"a": {flipped, sealed[:at], append(bytes.Clone(sealed), 0)}, "b": {sealed}} {
			for _, message := range changed {
				if _, err := Unseal[Question](testPublic, subject, message); err == nil {
					t.Fatalf("%x passed on %s", message, subject)
				}
			}
		}
	})
}

func TestMessageThatUnpacksPastTheLimitIsRefused(t *testing.T) {
	sealed, err := Seal(testKey, "a", Question{ID: strings.Repeat("a", maxOpened)})
	must(t, err)
	if _, err := Unseal[Question](testPublic, "a", sealed); err == nil {
		t.Error("it was read")
	}
}

// rawJSON is sealed as it is.
type rawJSON []byte

func (r rawJSON) MarshalJSON() ([]byte, error) { return r, nil }

// FuzzOffer signs what it is given, as a hub of another version might.
func FuzzOffer(f *testing.F) {
	testenv.AddMutants(f, []byte(`{"number": 1, "network": "AQAAAA==", "lessons": {"Width": 1, "States": "AA==", "Rows": [{"w": 1}]}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, _, err := OpenOffer(testPublic, content); err == nil {
			t.Error("an offer without a signature was opened")
		}
		if sealed, err := Seal(testKey, OfferObject, rawJSON(content)); err == nil {
			if offer, network, err := OpenOffer(testPublic, sealed); err == nil && !offer.Lessons.Valid(network.Inputs()) {
				t.Error("an offer's lessons do not fit its network")
			}
		}
	})
}

func FuzzCredential(f *testing.F) {
	testenv.AddMutants(f, []byte(`{"icsdqn_credential": 1, "name": "a", "id": "a-b", "jwt": "a.b.c", "seed": "SU", "key": "AA==", "hub": "AA=="}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := parseCredential(text); err == nil {
			t.Error("a credential was made up")
		}
	})
}

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		"hub.example": "tls://hub.example:4222", " nats://192.0.2.1:5/ ": "tls://192.0.2.1:5", "tls://[2001:db8::1]": "tls://[2001:db8::1]:4222",
		"": "", ":4222": "", "a:0": "", "a:70000": "", "a,b": "", "a:1,b:2": "", "a b": "", "http://a": "", "a/b": "", "ann:secret@a": "",
	} {
		if got, err := ParseURL(text); got != want || (err == nil) != (want != "") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestQueueIsBoundedAndKeepsItsOrderAcrossRestarts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "queue")
	open := func() *queue {
		q, err := openQueue(dir, 3*leastFile)
		must(t, err)
		return q
	}
	q := open()
	must(t, errors.Join(q.add(ReceiptTopic, []byte("1")), q.add(LessonTopic, []byte("2")), q.add(BaselineTopic, []byte("3"))))
	must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
	if err := open().add(LessonTopic, []byte("lost")); !errors.Is(err, errQueueFull) {
		t.Errorf("a full queue said %v", err)
	}

	var sent []string
	cutOff := errors.New("cut off")
	sendUpTo := func(n int) func(Topic, []byte) error {
		return func(topic Topic, sealed []byte) error {
			if len(sent) == n {
				return cutOff
			}
			sent = append(sent, string(topic)+string(sealed))
			return nil
		}
	}
	if err := q.drain(sendUpTo(1)); !errors.Is(err, cutOff) {
		t.Errorf("drain said %v", err)
	}
	must(t, q.add(LessonTopic, []byte("4")))
	must(t, open().drain(sendUpTo(10)))
	if want := []string{"receipt1", "lesson2", "baseline3", "lesson4"}; !slices.Equal(sent, want) || len(open().list()) > 0 {
		t.Errorf("sent %v, want %v", sent, want)
	}
}

func TestLedgerStartsAfreshIfDamagedOrAnothers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.json")
	warnings := 0
	baseline := func(id string) uint32 {
		l, err := openLedger(path, id, func(error) { warnings++ })
		must(t, err)
		defer func() { must(t, l.update(func(d *dealings) { d.Baseline++ })) }()
		return l.read().Baseline
	}
	got := []uint32{baseline("a"), baseline("a"), baseline("b")}
	must(t, os.Truncate(path, 5))
	if got = append(got, baseline("b")); !slices.Equal(got, []uint32{0, 1, 0, 0}) || warnings != 1 {
		t.Errorf("got %v, with %d warnings", got, warnings)
	}
}
