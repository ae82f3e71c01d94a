package store

import (
	"errors"
	"fmt"
)

// applicationID marks a database as ours. It spells "rarc".
const applicationID = 0x72617263

// migrations only grows. The schema's version is the number that have run.
// Times are Unix seconds, and each BLOB but the salt is a SHA-256.
var migrations = []string{`
CREATE TABLE clients (
	id            TEXT PRIMARY KEY,
	name          TEXT NOT NULL,
	redirect_uris TEXT NOT NULL,
	secret        BLOB,
	peer          TEXT, -- who added it; NULL once somebody has signed in with it
	updated       INTEGER NOT NULL,
	expires       INTEGER NOT NULL
) STRICT;
CREATE INDEX clients_expires ON clients (expires);
CREATE INDEX clients_peer ON clients (peer);

CREATE TABLE sign_ins (
	state        BLOB PRIMARY KEY,
	browser      BLOB NOT NULL,
	client       TEXT NOT NULL REFERENCES clients ON DELETE CASCADE,
	redirect_uri TEXT NOT NULL,
	client_state TEXT NOT NULL,
	challenge    TEXT NOT NULL,
	scopes       TEXT NOT NULL,
	peer         TEXT NOT NULL,
	expires      INTEGER NOT NULL
) STRICT;
CREATE INDEX sign_ins_expires ON sign_ins (expires);
CREATE INDEX sign_ins_peer ON sign_ins (peer);

CREATE TABLE users (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	issuer  TEXT NOT NULL,
	subject TEXT NOT NULL,
	email   TEXT NOT NULL,
	domain  TEXT NOT NULL,
	UNIQUE (issuer, subject),
	UNIQUE (issuer, email)
) STRICT;

CREATE TABLE codes (
	code         BLOB PRIMARY KEY,
	user         INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
	client       TEXT NOT NULL REFERENCES clients ON DELETE CASCADE,
	redirect_uri TEXT NOT NULL,
	challenge    TEXT NOT NULL,
	scopes       TEXT NOT NULL,
	spent_on     TEXT NOT NULL DEFAULT '',
	expires      INTEGER NOT NULL
) STRICT;

CREATE TABLE grants (
	id        TEXT PRIMARY KEY,
	user      INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
	client    TEXT NOT NULL REFERENCES clients ON DELETE CASCADE,
	scopes    TEXT NOT NULL,
	family    BLOB NOT NULL UNIQUE,
	current   BLOB NOT NULL,
	previous  BLOB,
	salt      BLOB,
	created   INTEGER NOT NULL,
	refreshed INTEGER NOT NULL,
	expires   INTEGER NOT NULL
) STRICT;
CREATE INDEX grants_expires ON grants (expires);
`, `
-- This table takes over from grants.previous and grants.salt. They stay, unused,
-- so that an older daemon keeps working when a newer command has run this step.
CREATE TABLE rotations (
	id       INTEGER PRIMARY KEY,
	grant_id TEXT NOT NULL REFERENCES grants ON DELETE CASCADE,
	replaced BLOB NOT NULL,
	salt     BLOB NOT NULL,
	time     INTEGER NOT NULL
) STRICT;
CREATE INDEX rotations_grant ON rotations (grant_id);
INSERT INTO rotations (grant_id, replaced, salt, time) SELECT id, previous, salt, refreshed FROM grants WHERE previous NOT NULL;
`}

// migrate runs the steps that have not run, all or none. It leaves a database
// that is not ours as it found it.
func (db *DB) migrate(steps []string) error {
	err := db.transact(func(tx Tx) error {
		var id, version, tables int
		err := tx.sql.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
			FROM pragma_application_id, pragma_user_version`).Scan(&id, &version, &tables)
		switch {
		case err != nil:
			return err
		case id != applicationID && (tables > 0 || version != 0), version < 0:
			return errors.New("another program wrote it; move it away, and clients will sign in again")
		case version > len(steps):
			return fmt.Errorf("it has schema %d; upgrade rarcane to read it", version)
		case version == len(steps):
			return nil
		}
		for _, step := range steps[version:] {
			if err := tx.exec(step); err != nil {
				return err
			}
		}
		return tx.exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(steps)))
	})
	if err != nil {
		return err
	}
	return db.Read().exec("PRAGMA journal_mode = WAL")
}
