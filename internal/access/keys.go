// Package access decides who may use a console: accounts and their keys,
// sessions, and a listener that is either on loopback or behind TLS.
package access

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"icsdqn/internal/disk"
)

const (
	keysFile    = "console-keys.json"
	keysVersion = 1
	// shortestKey is the length of a generated key, which has 128 random bits.
	shortestKey = 26
)

// A Role is what an account may do.
type Role string

// A Viewer reads everything, and an Operator may also change things.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
)

// An Account is a person or a program. Its key alone signs it in.
type Account struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	Key  string `json:"key"`
}

var accountName = regexp.MustCompile(`^[\pL\pN][\pL\pN._@-]{0,63}$`)

func (a Account) check() error {
	switch {
	case !accountName.MatchString(a.Name):
		return fmt.Errorf("%.70q cannot be a name; use up to 64 letters, digits and . _ @ -", a.Name)
	case a.Role != Viewer && a.Role != Operator:
		return fmt.Errorf("%.40q is not a role; choose viewer or operator", a.Role)
	case len(a.Key) < shortestKey:
		return fmt.Errorf("the key of %s is shorter than %d characters", a.Name, shortestKey)
	}
	return nil
}

// Keys is the accounts that are kept in a folder. Every call reads the file, so
// a change holds from the next request on.
type Keys struct{ Dir string }

type savedKeys struct {
	Version  int       `json:"version"`
	Accounts []Account `json:"accounts"`
}

func (k Keys) path() string { return filepath.Join(k.Dir, keysFile) }

// Accounts returns all the accounts.
func (k Keys) Accounts() ([]Account, error) {
	text, err := os.ReadFile(k.path())
	if err != nil {
		return nil, err
	}
	var saved savedKeys
	if err = json.Unmarshal(text, &saved); err == nil && saved.Version > keysVersion {
		err = errors.New("a newer icsdqn wrote it")
	}
	for _, a := range saved.Accounts {
		if err == nil {
			err = a.check()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read (%w); remove it, and the next start makes new keys", k.path(), err)
	}
	return saved.Accounts, nil
}

// create makes an account of each role, unless there is a file of accounts.
func (k Keys) create() error {
	if _, err := k.Accounts(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := disk.MakeFolder(k.Dir); err != nil {
		return err
	}
	return k.save([]Account{{"operator", Operator, rand.Text()}, {"viewer", Viewer, rand.Text()}})
}

// Add makes an account with a new key.
func (k Keys) Add(name string, role Role) (Account, error) {
	account := Account{name, role, rand.Text()}
	if err := account.check(); err != nil {
		return Account{}, err
	}
	accounts, err := k.Accounts()
	if err != nil {
		return Account{}, err
	}
	if slices.ContainsFunc(accounts, named(name)) {
		return Account{}, fmt.Errorf("there is already an account %s; remove it first to give it a new key", name)
	}
	return account, k.save(append(accounts, account))
}

// Remove ends an account and its sessions.
func (k Keys) Remove(name string) error {
	accounts, err := k.Accounts()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(accounts, named(name)) {
		return fmt.Errorf("there is no account %.70q; 'icsdqn console' lists them", name)
	}
	return k.save(slices.DeleteFunc(accounts, named(name)))
}

func named(name string) func(Account) bool { return func(a Account) bool { return a.Name == name } }

func (k Keys) save(accounts []Account) error {
	text, err := json.MarshalIndent(savedKeys{keysVersion, accounts}, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteAsOwner(k.path(), append(text, '\n'))
}

// find returns the account that has the key. While the file cannot be read,
// there is none.
func (k Keys) find(key string) (found Account, ok bool) {
	accounts, _ := k.Accounts()
	for _, a := range accounts {
		if subtle.ConstantTimeCompare([]byte(a.Key), []byte(key)) == 1 {
			found, ok = a, true
		}
	}
	return found, ok
}
