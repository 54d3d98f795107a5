package hub

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"icsdqn/internal/disk"
	"icsdqn/internal/fleet"
)

// DefaultFolder is the hub's folder, unless one is given.
const DefaultFolder = "icsdqn-hub"

const (
	folderFormat = 1
	keysFile     = "keys.json"
	rosterFile   = "gateways.json"
	// maxGateways keeps the revocations inside one NATS message.
	maxGateways = 10_000
)

// A Folder holds a hub's keys and its roster, which is all that the hub cannot
// get back from its gateways. Its methods work whether or not the hub is running.
type Folder string

// An Enrolment is one gateway in the roster.
type Enrolment struct {
	Name string `json:"name"`
	// ID is in its subjects, User is its NATS key, and Key signs its messages.
	ID       string            `json:"id"`
	User     string            `json:"user"`
	Key      ed25519.PublicKey `json:"key"`
	Enrolled time.Time         `json:"enrolled"`
	Revoked  time.Time         `json:"revoked,omitzero"`
}

func (e *Enrolment) revoked() bool { return !e.Revoked.IsZero() }

func standing(name string) func(Enrolment) bool {
	return func(e Enrolment) bool { return strings.EqualFold(e.Name, name) && !e.revoked() }
}

var gatewayName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// CheckName reports why a gateway cannot have a name.
func CheckName(name string) error {
	if !gatewayName.MatchString(name) {
		return fmt.Errorf("%.60q cannot name a gateway; use up to 40 of a-z, A-Z, 0-9, - and _, such as cell-3", name)
	}
	return nil
}

// Enrol adds a gateway, once deliver has taken its credential.
func (f Folder) Enrol(name string, deliver func(*fleet.Credential) error) error {
	if err := CheckName(name); err != nil {
		return err
	}
	k, err := f.keys(false)
	if err != nil {
		return err
	}
	return f.changeRoster(func(roster []Enrolment) ([]Enrolment, error) {
		switch {
		case slices.ContainsFunc(roster, standing(name)):
			return nil, fmt.Errorf("%s is enrolled already; choose another name, or revoke it first", name)
		case len(roster) >= maxGateways:
			return nil, fmt.Errorf("a hub enrols at most %d gateways, the revoked included; start another", maxGateways)
		}
		c := &fleet.Credential{Name: name, ID: name + "-" + rand.Text(), Hub: k.verifying(), Certificate: k.Certificate}
		e := Enrolment{Name: name, ID: c.ID, Enrolled: time.Now().UTC()}
		e.Key, c.Key, _ = ed25519.GenerateKey(nil)
		publish, subscribe := fleet.Permissions(c.ID)
		if c.User, e.User, err = newUser(k.Account, name, publish, subscribe); err != nil {
			return nil, err
		}
		return append(roster, e), deliver(c)
	})
}

// Revoke ends a gateway's credential for good. Its name can be enrolled again.
func (f Folder) Revoke(name string) error {
	if _, err := f.keys(false); err != nil {
		return err
	}
	return f.changeRoster(func(roster []Enrolment) ([]Enrolment, error) {
		i := slices.IndexFunc(roster, standing(name))
		if i < 0 {
			return nil, fmt.Errorf("no gateway is enrolled as %.60q; see 'icsdqn hub list'", name)
		}
		roster[i].Revoked = time.Now().UTC()
		return roster, nil
	})
}

func (f Folder) roster() ([]Enrolment, error) {
	roster, err := load[[]Enrolment](f, rosterFile)
	if errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(roster, func(e Enrolment) bool {
		return len(e.Key) != ed25519.PublicKeySize || e.User == "" || CheckName(e.Name) != nil
	}) {
		return nil, f.damaged(rosterFile)
	}
	return roster, err
}

func (f Folder) changeRoster(change func([]Enrolment) ([]Enrolment, error)) error {
	return f.locked(func() error {
		roster, err := f.roster()
		if err == nil {
			roster, err = change(roster)
		}
		if err != nil {
			return err
		}
		return save(f, rosterFile, roster)
	})
}

// keys makes a new hub only if asked to, so a mistyped folder is not taken for one.
func (f Folder) keys(create bool) (*keys, error) {
	k, err := load[keys](f, keysFile)
	switch {
	case errors.Is(err, fs.ErrNotExist) && create:
		if err := f.locked(f.create); err != nil {
			return nil, err
		}
		return f.keys(false)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no hub in %s; start one with 'icsdqn hub', or name its folder with --data", f)
	case err == nil && !k.whole():
		return nil, f.damaged(keysFile)
	}
	return &k, err
}

func (f Folder) create() error {
	if _, err := os.Stat(f.path(keysFile)); err == nil {
		return nil // someone else was quicker
	}
	if roster, _ := f.roster(); len(roster) > 0 {
		return fmt.Errorf("%s is missing, and the enrolled gateways trust no other keys; restore it from a backup, or start afresh in another folder", f.path(keysFile))
	}
	k, err := newKeys()
	if err == nil {
		err = save(f, rosterFile, []Enrolment{})
	}
	if err != nil {
		return err
	}
	return save(f, keysFile, k)
}

// locked waits for other commands that change the folder.
func (f Folder) locked(do func() error) error {
	if err := disk.MakeFolder(string(f)); err != nil {
		return f.unwritable(err)
	}
	folder, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return f.unwritable(err)
	}
	return do()
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func (f Folder) unwritable(err error) error {
	return fmt.Errorf("cannot write to %s: %w; run this as the hub's user, or name another folder with --data", f, disk.Cause(err))
}

func (f Folder) damaged(name string) error {
	return fmt.Errorf("%s is missing or damaged; restore it from a backup", f.path(name))
}

type stored[T any] struct {
	Format  int `json:"format"`
	Content T   `json:"content"`
}

func load[T any](f Folder, name string) (T, error) {
	var file stored[T]
	text, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("the hub in %s belongs to another user; run this as that user, or as root", f)
	}
	if err != nil {
		return file.Content, err
	}
	switch err := json.Unmarshal(text, &file); {
	case file.Format > folderFormat:
		return file.Content, disk.NewerError{Path: f.path(name), Format: file.Format}
	case err != nil || file.Format != folderFormat:
		return file.Content, f.damaged(name)
	}
	return file.Content, nil
}

func save[T any](f Folder, name string, content T) error {
	text, err := json.MarshalIndent(stored[T]{folderFormat, content}, "", "  ")
	if err != nil {
		return err
	}
	if err := disk.WriteAsOwner(f.path(name), append(text, '\n')); err != nil {
		return f.unwritable(err)
	}
	return nil
}
