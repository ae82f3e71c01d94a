// Package statefile keeps a small JSON document that only the daemon writes,
// with the version of its format.
package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"
)

// ErrDamaged means that a file could not be understood, and was moved aside.
var ErrDamaged = errors.New("is damaged")

// A File holds one value. It is not safe for concurrent use.
type File[T any] struct {
	Path    string
	Version int

	saved []byte
}

type document[T any] struct {
	Version int `json:"version"`
	State   T   `json:"state"`
}

// Load returns the stored value, or the zero value if there is no file. A file
// of a newer format is an error and is left alone. A damaged one gets the suffix
// ".damaged", so that the caller can report ErrDamaged and start afresh.
func (f *File[T]) Load() (T, error) {
	var none T
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	var head document[jsontext.Value]
	if json.Unmarshal(data, &head) == nil && head.Version > f.Version {
		return none, fmt.Errorf("%s has format %d; upgrade rarcane to read it", f.Path, head.Version)
	}
	var whole document[T]
	if json.Unmarshal(data, &whole) != nil || whole.Version != f.Version {
		return none, errors.Join(fmt.Errorf("%s %w", f.Path, ErrDamaged), os.Rename(f.Path, f.Path+".damaged"))
	}
	f.saved = data
	return whole.State, nil
}

// Save replaces the file in one step. It writes nothing if the value is the one
// already stored, so that an idle daemon does not wear out an SD card.
func (f *File[T]) Save(value T) error {
	data, err := json.Marshal(document[T]{f.Version, value}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil || bytes.Equal(data, f.saved) {
		return err
	}
	dir := filepath.Dir(f.Path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(f.Path, data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	f.saved = data
	return nil
}
