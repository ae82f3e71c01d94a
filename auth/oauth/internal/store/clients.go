package store

import (
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/auth"
)

// A Client is an application that people may sign in with.
type Client struct {
	ID, Name     string
	RedirectURIs []string
	// Secret is nil for a public client.
	Secret  []byte
	Updated time.Time
}

// PutClient adds a client on behalf of peer, or updates its name and redirect
// URIs. It stays until expires at least, unless a flood pushes it out.
func (tx Tx) PutClient(c Client, peer string, expires time.Time) error {
	err := tx.exec(`INSERT INTO clients VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET name = excluded.name,
		redirect_uris = excluded.redirect_uris, updated = excluded.updated, expires = max(expires, excluded.expires)`,
		c.ID, c.Name, strings.Join(c.RedirectURIs, " "), c.Secret, peer, tx.now, expires.Unix())
	if err != nil {
		return err
	}
	return tx.trim("clients")
}

// KeepClient puts a client out of the reach of floods, until expires.
func (tx Tx) KeepClient(id string, expires time.Time) error {
	return tx.exec(`UPDATE clients SET peer = NULL, expires = max(expires, ?) WHERE id = ?`, expires.Unix(), id)
}

// Client returns a client.
func (tx Tx) Client(id string) (Client, error) {
	c, uris := Client{ID: id}, ""
	err := tx.sql.QueryRow(`SELECT name, redirect_uris, secret, updated FROM clients WHERE id = ? AND expires > ?`, id, tx.now).
		Scan(&c.Name, &uris, &c.Secret, unix{&c.Updated})
	c.RedirectURIs = strings.Fields(uris)
	return c, err
}

// DeleteClient removes a client with all that it holds, and counts its grants.
func (tx Tx) DeleteClient(id string) (grants int, err error) {
	if err := tx.sql.QueryRow(`SELECT count(*) FROM grants WHERE client = ?`, id).Scan(&grants); err != nil {
		return 0, err
	}
	return grants, tx.sql.QueryRow(`DELETE FROM clients WHERE id = ? RETURNING id`, id).Scan(&id)
}

// A Request is what a client asks for.
type Request struct {
	Client, RedirectURI, State, Challenge string
	Scopes                                auth.Scopes
}

// AddSignIn keeps a request that has consent, while its browser is at the provider.
func (tx Tx) AddSignIn(state, browser []byte, r Request, peer string, expires time.Time) error {
	err := tx.exec(`INSERT INTO sign_ins VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		state, browser, r.Client, r.RedirectURI, r.State, r.Challenge, r.Scopes.String(), peer, expires.Unix())
	if err != nil {
		return err
	}
	return tx.trim("sign_ins")
}

// TakeSignIn returns a request once, and only to the browser that gave consent.
func (tx Tx) TakeSignIn(state, browser []byte) (r Request, err error) {
	err = tx.sql.QueryRow(`DELETE FROM sign_ins WHERE state = ? AND browser = ? AND expires > ?
		RETURNING client, redirect_uri, client_state, challenge, scopes`, state, browser, tx.now).
		Scan(&r.Client, &r.RedirectURI, &r.State, &r.Challenge, words{&r.Scopes})
	return r, err
}
