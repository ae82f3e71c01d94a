package store

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rarcane-go/rarcane/auth"
)

var (
	epoch = time.Unix(1_800_000_000, 0)
	later = epoch.Add(time.Hour)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t *testing.T, path string, now time.Time) *DB {
	t.Helper()
	db, err := Open(path, func() time.Time { return now })
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// newPath has the characters that a URI would read as its own.
func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "a b?c#d%20", "auth.db") }

func wantNumber(t *testing.T, db *DB, query string, want int) {
	t.Helper()
	var got int
	if err := db.pool.QueryRow(query).Scan(&got); err != nil || got != want {
		t.Errorf("%s: got %d (%v), want %d", query, got, err, want)
	}
}

func addClient(tx Tx, id, peer string) error { return tx.PutClient(Client{ID: id}, peer, later) }

func TestMigrationsRunOnceAndAllOrNone(t *testing.T) {
	path := newPath(t)
	db := openAt(t, path, epoch)
	must(t, db.Write(func(tx Tx) error { return addClient(tx, "kept", "peer") }))
	wantNumber(t, db, "PRAGMA user_version", len(migrations))

	next := append(slices.Clone(migrations), "ALTER TABLE clients ADD COLUMN added INTEGER NOT NULL DEFAULT 7")
	if db.migrate(append(slices.Clone(next), "not SQL")) == nil {
		t.Fatal("a faulty step passes")
	}
	wantNumber(t, db, "PRAGMA user_version", len(migrations))
	for range 2 {
		must(t, db.migrate(next))
	}
	wantNumber(t, db, "PRAGMA user_version", len(next))
	wantNumber(t, db, "SELECT added FROM clients WHERE id = 'kept'", 7)

	if _, err := Open(path, time.Now); err == nil || !strings.Contains(err.Error(), "upgrade rarcane") {
		t.Errorf("a newer schema gives %v", err)
	}
}

func TestAFileThatIsNotOursIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	foreign, text, shared := filepath.Join(dir, "foreign"), filepath.Join(dir, "text"), filepath.Join(dir, "shared")
	pool, err := sql.Open("sqlite", foreign)
	must(t, err)
	_, err = pool.Exec("CREATE TABLE clients (id)")
	must(t, errors.Join(err, pool.Close(), os.Chmod(foreign, 0o600),
		os.WriteFile(text, bytes.Repeat([]byte("text "), 100), 0o600), os.WriteFile(shared, nil, 0o600), os.Chmod(shared, 0o640)))

	for path, says := range map[string]string{foreign: "another program", text: "not a database", shared: "chmod 600", dir: "not a regular file"} {
		before, _ := os.ReadFile(path)
		if _, err := Open(path, time.Now); err == nil || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s gives %v", path, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s was changed", path)
		}
	}
}

func TestManyOpenANewDatabaseAtOnce(t *testing.T) {
	path := newPath(t)
	var all errgroup.Group
	for i := range 8 {
		all.Go(func() error {
			db, err := Open(path, func() time.Time { return epoch })
			if err != nil {
				return err
			}
			return errors.Join(db.Write(func(tx Tx) error { return addClient(tx, fmt.Sprint(i), "peer") }), db.Close())
		})
	}
	must(t, all.Wait())
	wantNumber(t, openAt(t, path, epoch), "SELECT count(*) FROM clients", 8)
}

func TestAFloodPushesOutOnlyItselfAndAllExpires(t *testing.T) {
	path := newPath(t)
	db := openAt(t, path, epoch)
	add := func(tx Tx, id, peer string) error {
		return errors.Join(addClient(tx, id, peer), tx.AddSignIn([]byte(id), []byte("browser"), Request{Client: "used", Scopes: auth.Read}, peer, later))
	}
	must(t, db.Write(func(tx Tx) error {
		err := errors.Join(addClient(tx, "used", "flooder"), tx.KeepClient("used", later), add(tx, "waiting", "bystander"))
		// Most of the flood goes in at once, since each add counts all the rows.
		err = errors.Join(err, tx.exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO clients SELECT 'bulk ' || i, '', '', NULL, 'flooder', 0, %d FROM n;
			INSERT INTO sign_ins SELECT CAST(id AS BLOB), x'00', 'used', '', '', '', '', peer, expires FROM clients WHERE peer = 'flooder'`,
			MaxAnonymous-10, later.Unix())))
		for i := range 30 {
			err = errors.Join(err, add(tx, fmt.Sprint(i), "flooder"))
		}
		return err
	}))
	wantNumber(t, db, "SELECT count(*) FROM clients", MaxAnonymous+1)
	wantNumber(t, db, "SELECT count(*) FROM clients WHERE id IN ('used', 'waiting')", 2)
	wantNumber(t, db, "SELECT count(*) FROM sign_ins", MaxAnonymous)
	wantNumber(t, db, "SELECT count(*) FROM sign_ins WHERE peer = 'bystander'", 1)

	db = openAt(t, path, later)
	must(t, db.Write(func(Tx) error { return nil }))
	wantNumber(t, db, "SELECT (SELECT count(*) FROM clients) + (SELECT count(*) FROM sign_ins)", 0)
}

func TestOnePersonsGrantsAreBounded(t *testing.T) {
	db := openAt(t, newPath(t), epoch)
	add := func(tx Tx, subject, id string) error {
		user, err := tx.PutUser(User{Subject: subject, Email: subject + "@example.com"})
		return errors.Join(err, tx.AddGrant(Grant{
			ID: id, User: User{ID: user}, Client: "app", Scopes: auth.Read, Family: []byte(id), Current: []byte(id), Expires: later,
		}))
	}
	must(t, db.Write(func(tx Tx) error {
		err := errors.Join(addClient(tx, "app", "peer"), add(tx, "other", "other's"))
		for i := range MaxGrants + 1 {
			err = errors.Join(err, add(tx, "busy", fmt.Sprint(i)))
		}
		return err
	}))
	wantNumber(t, db, "SELECT count(*) FROM grants", MaxGrants+1)
	wantNumber(t, db, "SELECT count(*) FROM grants WHERE id = '0'", 0)
}

func TestTheFirstSchemasLastRotationIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "auth.db")
	must(t, createPrivate(path))
	pool, err := sql.Open("sqlite", path)
	must(t, err)
	old := &DB{pool: pool, now: func() time.Time { return epoch }}
	must(t, old.migrate(migrations[:1]))
	must(t, old.Read().exec(`INSERT INTO users VALUES (1, 'issuer', 'subject', 'a@example.com', '');
		INSERT INTO clients VALUES ('app', '', '', NULL, NULL, 0, 2e9);
		INSERT INTO grants VALUES ('rotated', 1, 'app', 'read', x'01', x'02', x'03', x'04', 0, 1800000000, 2e9),
			('new', 1, 'app', 'read', x'05', x'06', NULL, NULL, 0, 1800000000, 2e9)`))
	must(t, old.Close())

	db := openAt(t, path, epoch)
	rotations, err := db.Read().Rotations("rotated", epoch)
	if got := fmt.Sprint(rotations); err != nil || got != "[{[3] [4]}]" {
		t.Errorf("got %s, %v", got, err)
	}
	wantNumber(t, db, "SELECT count(*) FROM rotations", 1)
}
