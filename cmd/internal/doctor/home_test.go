package doctor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/mask"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
)

func TestAStateFolderThatCannotBeWrittenFails(t *testing.T) {
	home := t.TempDir()
	file := filepath.Join(home, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for stateDir, ok := range map[string]bool{home: true, file: false} {
		var r Report
		checkState(&r, &config.Settings{StateDir: stateDir})
		if r.finish(mask.New(nil)); r.OK != ok {
			t.Errorf("%s: %v", stateDir, r.Checks)
		}
	}
}

func TestFilesThatOnlyRootCanRead(t *testing.T) {
	for _, c := range []struct {
		dir, file fs.FileMode
		failures  int
	}{{0o755, 0o644, 0}, {0o755, 0o600, 1}, {0o700, 0o644, 1}, {0o700, 0o600, 2}} {
		dir := t.TempDir()
		file := filepath.Join(dir, "policy.toml")
		if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Chmod(file, c.file), os.Chmod(dir, c.dir)); err != nil {
			t.Fatal(err)
		}
		var r Report
		checkServiceCanRead(&r, dir, file, filepath.Join(dir, "absent"))
		if r.finish(mask.New(nil)); len(r.Checks) != c.failures || r.OK != (c.failures == 0) {
			t.Errorf("folder %o, file %o: ok is %v, %v", c.dir, c.file, r.OK, r.Checks)
		}
	}
}
