package statefile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAValueComesBackAndIsWrittenOnlyWhenItChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "state.json")
	if err := (&File[[]string]{Path: path, Version: 1}).Save([]string{"a"}); err != nil {
		t.Fatal(err)
	}
	first, _ := os.Stat(path)
	file := &File[[]string]{Path: path, Version: 1}
	value, err := file.Load()
	if err != nil || len(value) != 1 || value[0] != "a" || first.Mode().Perm() != 0o600 {
		t.Fatalf("got %q, %v, mode %v", value, err, first.Mode())
	}
	if err := file.Save(value); err != nil {
		t.Fatal(err)
	}
	if second, _ := os.Stat(path); !os.SameFile(first, second) {
		t.Error("an unchanged value was written again")
	}
}

func TestAFileThatCannotBeUsedIsKept(t *testing.T) {
	for text, keptAs := range map[string]string{
		`{"version":2,"state":{"other":"shape"}}`: "",
		`{"version":1,"state":["a"`:               ".damaged",
		`{}`:                                      ".damaged",
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		value, err := (&File[[]string]{Path: path, Version: 1}).Load()
		if err == nil || value != nil || errors.Is(err, ErrDamaged) == strings.Contains(err.Error(), "upgrade") {
			t.Errorf("%s gave %q, %v", text, value, err)
		}
		if kept, _ := os.ReadFile(path + keptAs); string(kept) != text {
			t.Errorf("%s was not kept", text)
		}
	}
}
