package store

import (
	"errors"
	"time"
)

// A User is a person as a provider knows them.
type User struct {
	ID                     int64
	Issuer, Subject, Email string
	// Domain is Google's hd claim: the organization that manages the account.
	Domain string
}

const userColumns = "users.id, issuer, subject, email, domain"

func (u *User) fields() []any { return []any{&u.ID, &u.Issuer, &u.Subject, &u.Email, &u.Domain} }

// ErrAddressTaken means that an address belongs to another subject.
var ErrAddressTaken = errors.New("the address belongs to another account")

// ForgetChanged signs a person out if the provider now gives them another
// address or domain than the one that they were let in with.
func (tx Tx) ForgetChanged(u User) error {
	return tx.exec(`DELETE FROM users WHERE issuer = ? AND subject = ? AND (email != ? OR domain != ?)`, u.Issuer, u.Subject, u.Email, u.Domain)
}

// PutUser returns a person's id. An address stays with the first subject that
// used it, so that whoever gets it next does not get its rights too.
func (tx Tx) PutUser(u User) (id int64, err error) {
	err = tx.exec(`INSERT INTO users (issuer, subject, email, domain) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`, u.Issuer, u.Subject, u.Email, u.Domain)
	if err != nil {
		return 0, err
	}
	err = tx.sql.QueryRow(`SELECT id FROM users WHERE issuer = ? AND subject = ? AND email = ?`, u.Issuer, u.Subject, u.Email).Scan(&id)
	if errors.Is(err, ErrNotFound) {
		err = ErrAddressTaken
	}
	return id, err
}

// DeleteUser forgets a person with all that they hold, and counts their grants.
func (tx Tx) DeleteUser(email string) (grants int, err error) {
	if err := tx.sql.QueryRow(`SELECT count(*) FROM grants JOIN users ON users.id = user WHERE email = ?`, email).Scan(&grants); err != nil {
		return 0, err
	}
	return grants, tx.sql.QueryRow(`DELETE FROM users WHERE email = ? RETURNING email`, email).Scan(&email)
}

// A Code is a request that a person has granted. Its State is not kept.
type Code struct {
	Request
	User User
	// SpentOn is the grant that the code was exchanged for, if it was.
	SpentOn string
}

// AddCode keeps an authorization code.
func (tx Tx) AddCode(code []byte, user int64, r Request, expires time.Time) error {
	return tx.exec(`INSERT INTO codes (code, user, client, redirect_uri, challenge, scopes, expires) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		code, user, r.Client, r.RedirectURI, r.Challenge, r.Scopes.String(), expires.Unix())
}

// Code returns a code, spent or not.
func (tx Tx) Code(code []byte) (c Code, err error) {
	err = tx.sql.QueryRow(`SELECT `+userColumns+`, client, redirect_uri, challenge, scopes, spent_on
		FROM codes JOIN users ON users.id = user WHERE code = ? AND expires > ?`, code, tx.now).
		Scan(append(c.User.fields(), &c.Client, &c.RedirectURI, &c.Challenge, words{&c.Scopes}, &c.SpentOn)...)
	return c, err
}

// SpendCode records what a code was exchanged for.
func (tx Tx) SpendCode(code []byte, grant string) error {
	return tx.exec(`UPDATE codes SET spent_on = ? WHERE code = ?`, grant, code)
}
