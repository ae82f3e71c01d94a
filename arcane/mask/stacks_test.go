package mask_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/mask"
)

// These rules label a stack's values. They share nothing with the masker, and
// call every value harmless that they do not know to be a secret.
var (
	composeName = regexp.MustCompile(`^(docker-)?compose\.ya?ml$`)
	setting     = regexp.MustCompile(`^(\s*(?:#+\s*)?(?:- )?["']?)([A-Z][A-Za-z0-9_.]*[A-Z0-9_][A-Za-z0-9_.]*(?:=|: +)|[a-z][\w.\[\]-]*=)(["']?)(.*?)(["']?(?:\s+#.*)?\s*)$`)
	secretKey   = regexp.MustCompile(`(?i)pass(word|wd|phrase)?($|_)|password|pwd|secret|token|key($|_)|salt|credential|_pw$|_auth$|_claim$|basicauth\.users`)
	aboutSecret = regexp.MustCompile(`(?i)(_file|_path|_dir|_url|_uri|_endpoint|_length|_expir[a-z]*|_ttl|_size|_lifetime|_timeout|_minutes|_seconds|_days|_hours|_type|_method|_user|_enabled?)$`)
	noValue     = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|null|[|>][-+]?|#.*|\*\w+|/run/secrets/.*|\$\w+|\$\{\w+(:?\?.*|:?-(true|false)?)?\})?$`)
	withDefault = regexp.MustCompile(`^(\$\{\w+:?-)[^$]+\}$`)
	urlPassword = regexp.MustCompile(`(://[\w.-]*:)[^$@\s/]+@`)
	doubtful    = regexp.MustCompile(`own environment|cannot be judged`)
)

// markers are put in the place of secrets, in turn: a generated one, a plain word, and a number.
var markers = []string{"Zq7xK2mV9pLw%dT", "zanzibarquince%c", "90817%d"}

type tally struct{ stacks, unloadable, secrets, leaks, harmless, hidden, edits, spoiled, alarms int }

// TestPublicStacks measures masking, editing and the host-access judge over every
// compose file below the folder that STACKS names. docs/secrets.md has the figures.
func TestPublicStacks(t *testing.T) {
	root := os.Getenv("STACKS")
	if root == "" {
		t.Skip("STACKS names no folder of compose files")
	}
	var sum tally
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && composeName.MatchString(filepath.Base(path)) {
			sum.measure(t, path)
		}
		return err
	})
	if err != nil || sum.stacks == 0 {
		t.Fatalf("no stacks in %s: %v", root, err)
	}
	hidden, alarms := 100*float64(sum.hidden)/float64(sum.harmless), 100*float64(sum.alarms)/float64(sum.stacks-sum.unloadable)
	t.Logf("%+v: %.1f%% of harmless values hidden, %.1f%% of loadable stacks with a false alarm", sum, hidden, alarms)
	if hidden >= 15 || alarms >= 3 {
		t.Error("the targets are under 15% and under 3%")
	}
}

// readFirst returns the first of the named files that exists.
func readFirst(dir string, names ...string) (string, bool) {
	for _, name := range names {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			return string(text), true
		}
	}
	return "", false
}

func (sum *tally) measure(t *testing.T, path string) {
	sum.stacks++
	dir := filepath.Dir(path)
	text, _ := readFirst(dir, filepath.Base(path))
	env, _ := readFirst(dir, ".env", ".env.example", ".env.sample", "example.env", "sample.env")
	sum.judge(t, path, compose.Files{Name: "stack", Compose: text, Env: env})

	text, inCompose := sum.plant(text)
	env, inEnv := sum.plant(env)
	m := mask.New(nil).WithDotEnv(env).WithCompose(text)
	shown := map[string]string{"compose.yaml": m.Compose(text), ".env": m.DotEnv(env)}
	for _, marker := range slices.Concat(inCompose, inEnv) {
		if strings.Contains(shown["compose.yaml"]+shown[".env"], marker) {
			sum.leaks++
			t.Errorf("%s shows %s", path, regexp.MustCompile(".*"+marker+".*").FindString(text+"\n"+env))
		}
	}
	sum.countHidden(t, text, shown["compose.yaml"])
	sum.countHidden(t, env, shown[".env"])

	for _, old := range []string{"image:", "restart:", "services:"} {
		edit := func(s string) string { return strings.Replace(s, old, old+" ", 1) + "\n# edited\n" }
		got, err := m.RestoreCompose(edit(shown["compose.yaml"]), text)
		sum.checkEdit(t, path, got, edit(text), err)
	}
	got, err := m.RestoreDotEnv("NEW=1\n"+shown[".env"], env)
	sum.checkEdit(t, path+" .env", got, "NEW=1\n"+env, err)
}

// plant puts a marker in the place of each secret.
func (sum *tally) plant(text string) (string, []string) {
	var planted []string
	next := func() string {
		sum.secrets++
		kind := sum.secrets % len(markers)
		planted = append(planted, fmt.Sprintf(markers[kind], []any{sum.secrets, 'a' + sum.secrets%26, sum.secrets}[kind]))
		return planted[len(planted)-1]
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		m := setting.FindStringSubmatch(line)
		switch {
		case m != nil && isSecret(m) && withDefault.MatchString(m[4]):
			lines[i] = m[1] + m[2] + m[3] + withDefault.FindStringSubmatch(m[4])[1] + next() + "}" + m[5]
		case m != nil && isSecret(m) && !strings.Contains(m[4], "${"):
			lines[i] = m[1] + m[2] + m[3] + next() + m[5]
		case urlPassword.MatchString(line):
			lines[i] = urlPassword.ReplaceAllString(line, "${1}"+next()+"@")
		}
	}
	return strings.Join(lines, "\n"), planted
}

func isSecret(m []string) bool {
	key := strings.TrimRight(m[2], "=: ")
	return secretKey.MatchString(key) && !aboutSecret.MatchString(key) && !noValue.MatchString(m[4])
}

// countHidden counts the variables that are set to something of their own, other than a switch, and are not commented out.
func (sum *tally) countHidden(t *testing.T, text, shown string) {
	for line := range strings.Lines(text) {
		m := setting.FindStringSubmatch(strings.TrimRight(line, "\n"))
		if m == nil || strings.Contains(m[1], "#") || m[2][0] > 'Z' || isSecret(m) || noValue.MatchString(m[4]) || urlPassword.MatchString(line) {
			continue
		}
		if sum.harmless++; !strings.Contains(shown, m[2]+m[3]+m[4]) {
			sum.hidden++
			t.Logf("hidden: %s%s", m[2], m[4])
		}
	}
}

func (sum *tally) checkEdit(t *testing.T, name, got, want string, err error) {
	if sum.edits++; err != nil || got != want {
		sum.spoiled++
		t.Errorf("%s: an edit changed other bytes, or was refused: %v", name, err)
	}
}

// judge counts an alarm as false if all that it has to go on is an unset variable or a file that it cannot read.
func (sum *tally) judge(t *testing.T, path string, files compose.Files) {
	project, err := compose.Load(files)
	if err != nil {
		sum.unloadable++
		t.Logf("unloadable: %s: %v", path, err)
		return
	}
	files.Folder = &compose.Folder{Text: map[string]string{}, Absent: map[string]bool{}}
	for name := range project.Reads {
		if text, found := readFirst(filepath.Dir(path), name); found {
			files.Folder.Text[name] = text
		} else {
			files.Folder.Absent[name] = true
		}
	}
	findings := compose.Judge(files)
	if len(findings) > 0 && !slices.ContainsFunc(findings, func(f compose.Finding) bool { return !doubtful.MatchString(f.Text) }) {
		sum.alarms++
		t.Logf("alarm: %s: %s", path, findings[0])
	}
}
