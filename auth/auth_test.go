package auth

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestScopes(t *testing.T) {
	for list, want := range map[string]Scopes{
		"":                           0,
		"read":                       Read | Metrics,
		"rarcane:write":              Read | Write | Metrics,
		"metrics":                    Metrics,
		"secrets,,  rarcane:approve": Secrets | Approve,
	} {
		got, err := ParseScopes(list)
		if err != nil || got.Implied() != want {
			t.Errorf("%q gives %q, %v; want %q", list, got.Implied(), err, want)
		}
		if again, _ := ParseScopes(got.String()); again != got {
			t.Errorf("%q is read back as %q", got, again)
		}
	}
	for _, list := range []string{"admin", "READ", "read;write", "other:read", "rarcane:", "read,*"} {
		if got, err := ParseScopes(list); err == nil || got != 0 {
			t.Errorf("%q gives %q, %v", list, got, err)
		}
	}
	if Write.Has(Read | Secrets) {
		t.Error("one of two scopes was enough")
	}
}

func TestSecretNeverPrints(t *testing.T) {
	secret := NewSecret("CANARY")
	holder := struct{ Open, hidden Secret }{secret, secret}
	encoded, _ := json.Marshal(holder)
	text := fmt.Sprintf("%v %+v %#v %s %q %x %d", holder, holder, holder, secret, secret, secret, []any{&holder, encoded}) + string(encoded)
	if strings.Contains(text, "CANARY") || strings.Contains(text, fmt.Sprintf("%x", "CANARY")) {
		t.Errorf("printed: %s", text)
	}
	if secret.Reveal() != "CANARY" || NewSecret("").IsSet() {
		t.Error("the value is lost, or an empty one counts")
	}
}

func TestSecretFileModes(t *testing.T) {
	const self, other, root = 1000, 1001, 0
	for _, c := range []struct {
		mode  fs.FileMode
		owner int
		ok    bool
	}{
		{0o600, self, true}, {0o400, self, true}, {0o400, root, true}, {0o440, root, true},
		{0o640, self, false}, {0o604, self, false}, {0o444, root, false}, {0o620, root, false}, {0o602, self, false},
		{0o600, other, false}, {fs.ModeDir | 0o700, self, false},
	} {
		if err := checkSecretMode(c.mode, c.owner, self); (err == nil) != c.ok {
			t.Errorf("mode %v, owner %d: %v", c.mode, c.owner, err)
		}
	}
}

func TestReadSecretFile(t *testing.T) {
	content := func(text string, mode fs.FileMode) func(string) error {
		return func(path string) error {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				return err
			}
			return os.Chmod(path, mode)
		}
	}
	for name, c := range map[string]struct {
		create func(path string) error
		fault  string
	}{
		"as Windows saves it": {content("\ufeffCANARY\r\n", 0o600), ""},
		"a link": {func(path string) error {
			_ = os.Symlink(path+".real", path)
			return content("CANARY", 0o400)(path + ".real")
		}, ""},
		"blank":           {content(" \n", 0o600), "is empty"},
		"huge":            {content(strings.Repeat("CANARY", 20000), 0o600), "is over"},
		"readable by all": {content("CANARY", 0o644), "chmod 600"},
		"a pipe":          {func(path string) error { return syscall.Mkfifo(path, 0o600) }, "not a regular file"},
		"missing":         {func(string) error { return nil }, "no such file"},
	} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := c.create(path); err != nil {
			t.Fatal(err)
		}
		secret, err := ReadSecretFile(path)
		if text := fmt.Sprint(err); c.fault == "" && secret.Reveal() != "CANARY" || !strings.Contains(text, c.fault) || strings.Contains(text, "CANARY") {
			t.Errorf("%s: got %q, %v", name, secret.Reveal(), err)
		}
	}
}
