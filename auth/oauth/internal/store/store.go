// Package store keeps the authorization server's state in SQLite. It is given
// only the hashes of secrets. Any number of processes may use one database.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver
)

// ErrNotFound means that a row is absent, or that its time is over.
var ErrNotFound = sql.ErrNoRows

// A DB is an open database.
type DB struct {
	pool *sql.DB
	now  func() time.Time
	// writer queues this process's writers, whom SQLite would make poll.
	writer sync.Mutex
}

// Open creates the database if need be, and brings its schema up to date.
func Open(path string, now func() time.Time) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	// Of two that switch a new database to WAL, SQLite fails one without waiting.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)&_pragma=synchronous(full)"}
	pool, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(4)
	pool.SetMaxIdleConns(4)
	db := &DB{pool: pool, now: now}
	if err := db.migrate(migrations); err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return db, nil
}

// createPrivate sets the mode, which SQLite copies to its journal. It never opens
// a file that exists: closing that would drop this process's locks on it.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		return file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; name the database itself", path)
	case info.Mode()&0o066 != 0:
		return fmt.Errorf("%s has mode %04o, which lets others read or write it; chmod 600 it", path, info.Mode().Perm())
	}
	return nil
}

// Close closes the database.
func (db *DB) Close() error { return db.pool.Close() }

// A Tx reads and writes as of one moment.
type Tx struct {
	sql interface {
		Exec(query string, args ...any) (sql.Result, error)
		Query(query string, args ...any) (*sql.Rows, error)
		QueryRow(query string, args ...any) *sql.Row
	}
	now int64
}

// Read returns a Tx for single reads, which wait for no writer.
func (db *DB) Read() Tx { return Tx{db.pool, db.now().Unix()} }

// Write runs change alone, and keeps what it did only if it returns nil. The
// change is on disk by then. Each write also clears out what has expired.
func (db *DB) Write(change func(Tx) error) error {
	return db.transact(func(tx Tx) error {
		for _, table := range []string{"sign_ins", "codes", "grants", "clients"} {
			if err := tx.exec("DELETE FROM "+table+" WHERE expires <= ?", tx.now); err != nil {
				return err
			}
		}
		return change(tx)
	})
}

func (db *DB) transact(change func(Tx) error) error {
	db.writer.Lock()
	defer db.writer.Unlock()
	tx, err := db.pool.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	if err := change(Tx{tx, db.now().Unix()}); err != nil {
		return err
	}
	return tx.Commit()
}

func (tx Tx) exec(query string, args ...any) error {
	_, err := tx.sql.Exec(query, args...)
	return err
}

// MaxAnonymous bounds each kind of row that a stranger can add.
const MaxAnonymous = 1000

// trim keeps the rows that have a peer within MaxAnonymous. It drops the oldest
// row of the peer who has most, so that a flood pushes out only itself.
func (tx Tx) trim(table string) error {
	return tx.exec(fmt.Sprintf(`DELETE FROM %[1]s WHERE (SELECT count(peer) FROM %[1]s) > ? AND rowid =
		(SELECT min(rowid) FROM %[1]s WHERE peer NOT NULL GROUP BY peer ORDER BY count(*) DESC, 1 LIMIT 1)`, table), MaxAnonymous)
}

// unix scans seconds into a time.
type unix struct{ into *time.Time }

func (u unix) Scan(value any) error {
	var seconds sql.NullInt64
	err := seconds.Scan(value)
	*u.into = time.Unix(seconds.Int64, 0).UTC()
	return err
}

// words scans text into what parses it.
type words struct {
	into interface{ UnmarshalText([]byte) error }
}

func (w words) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil {
		return err
	}
	return w.into.UnmarshalText([]byte(text.String))
}
