package oauth

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/auth/oauth/internal/store"
)

// Files are the paths of the state. Their methods work whether or not a daemon
// is running, and one that is running obeys by the time that they return.
type Files struct{ Database, Keys string }

// A Grant is one person's sign-in with one client.
type Grant struct {
	User string `json:"user"`
	// Name is what the client calls itself.
	Name      string    `json:"name"`
	Client    string    `json:"client"`
	Scopes    []string  `json:"scopes"`
	Created   time.Time `json:"created"`
	Refreshed time.Time `json:"refreshed"`
	Expires   time.Time `json:"expires"`
}

// use does not create a database: asking must not leave one behind.
func (f Files) use(do func(*store.DB) error) error {
	if _, err := os.Stat(f.Database); errors.Is(err, fs.ErrNotExist) {
		return store.ErrNotFound
	}
	db, err := store.Open(f.Database, time.Now)
	if err != nil {
		return err
	}
	return errors.Join(do(db), db.Close())
}

// Grants returns the sign-ins that have not ended.
func (f Files) Grants() (grants []Grant, err error) {
	err = f.use(func(db *store.DB) error {
		stored, err := db.Read().Grants()
		for _, g := range stored {
			grants = append(grants, Grant{g.User.Email, g.ClientName, g.Client, g.Scopes.Names(), g.Created, g.Refreshed, g.Expires})
		}
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return grants, err
}

// RevokeUser ends a person's sign-ins, counts them, and frees the address for another account.
func (f Files) RevokeUser(email string) (int, error) {
	return f.revoke("user", strings.ToLower(email), store.Tx.DeleteUser)
}

// RevokeClient ends everybody's sign-ins with a client, counts them, and forgets the client.
func (f Files) RevokeClient(id string) (int, error) {
	return f.revoke("client", id, store.Tx.DeleteClient)
}

func (f Files) revoke(kind, name string, remove func(store.Tx, string) (int, error)) (ended int, err error) {
	err = f.use(func(db *store.DB) error {
		return db.Write(func(tx store.Tx) (err error) {
			ended, err = remove(tx, name)
			return err
		})
	})
	if errors.Is(err, store.ErrNotFound) {
		return 0, fmt.Errorf("there is no %s %q; `rarcane oauth list` shows them", kind, name)
	} else if err != nil {
		return 0, err
	}
	time.Sleep(staleAfter)
	return ended, nil
}

// RotateKey makes a new signing key and returns its id. Tokens that the old one
// signed last until they expire.
func (f Files) RotateKey() (string, error) {
	file := keyFile(f.Keys)
	if _, err := file.read(); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no key in %s; the daemon makes one when it first starts in OAuth mode", file)
	}
	if err := file.renew(true, time.Now()); err != nil {
		return "", err
	}
	set, err := file.read()
	if err != nil {
		return "", err
	}
	time.Sleep(staleAfter)
	return set.verifying[0].ID, nil
}
