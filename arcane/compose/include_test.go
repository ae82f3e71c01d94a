package compose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func withFolder(compose, env string, others map[string]string) Files {
	absent := map[string]bool{"db/.env": true, "gone.yaml": true, "gone.env": true}
	return Files{Name: "shop", Dir: "/srv/shop", Compose: compose, Env: env, Folder: &Folder{Text: others, Absent: absent}}
}

func mustLoad(t *testing.T, files Files) *Project {
	t.Helper()
	p, err := Load(files)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestIncludesAndExtendsAreFollowed(t *testing.T) {
	files := withFolder("include: [db/stack.yaml]\nservices:\n  web: {extends: {file: common/base.yaml, service: base}, depends_on: [db]}", "TAG=2", map[string]string{
		"db/stack.yaml":    "services:\n  db: {image: 'pg:${TAG}', command: 'echo $$HOME', volumes: ['./init.sql:/i:ro', 'vault:/v'], env_file: db.env}\nvolumes: {vault: {external: true}}",
		"db/db.env":        "KEY=${JWT_SECRET}",
		"common/base.yaml": "services:\n  root: {privileged: true, ports: ['80:80']}\n  base: {extends: root, image: nginx, volumes: ['./site:/site']}",
	})
	p := mustLoad(t, files)
	db, web := p.Services[0], p.Services[1]
	got := []any{p.Partial, p.Faults, db.Image, db.Volumes, db.Mounts("db/init.sql"), web.Image, web.Mounts("common/site/index.html"), web.Ports}
	want := []any{false, []string(nil), "pg:2", []string{"vault"}, true, "nginx", true, []Port{{"", 80, "tcp"}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	findings := fmt.Sprint(Judge(files))
	if !strings.Contains(findings, "web privileged") || !strings.Contains(findings, "db.env KEY") || strings.Contains(findings, "cannot be judged") {
		t.Errorf("the findings are %s", findings)
	}

	files.Folder = nil
	p = mustLoad(t, files)
	if reads := slices.Sorted(maps.Keys(p.Reads)); !p.Unread || !slices.Equal(reads, []string{"common/base.yaml", "db/.env", "db/stack.yaml"}) {
		t.Errorf("without the folder: unread is %v, and it reads %v", p.Unread, reads)
	}
}

func TestWhatCannotBeFollowedIsUnreadOrInvalid(t *testing.T) {
	for _, include := range []string{"../other/compose.yaml", "https://example.com/x.git", "git@example.com:x.git", "/etc/x.yaml"} {
		if p := mustLoad(t, withFolder("include: ['"+include+"']", "", nil)); !p.Unread || len(p.Reads) > 0 {
			t.Errorf("%s: %+v", include, p)
		}
	}
	for _, cycle := range []string{"include: [a.yaml]", "services: {a: {extends: {file: a.yaml, service: a}}}"} {
		if _, err := Load(withFolder(cycle, "", map[string]string{"a.yaml": cycle})); err == nil || !strings.Contains(err.Error(), "circle") {
			t.Errorf("%s: %v", cycle, err)
		}
	}
}

func TestFaultsThatComposeWouldRefuse(t *testing.T) {
	for settings, want := range map[string]string{
		"volumes: ['data:/d']":                           "uses the volume data",
		"networks: [proxy]":                              "uses the network proxy",
		"configs: [site]":                                "uses the config site",
		"depends_on: [db]":                               "depends on db",
		"env_file: gone.env":                             "gone.env is not in",
		"env_file: [{path: gone.env, required: false}]":  "",
		"volumes: ['${ONLY_ARCANE_KNOWS}:/d', /scratch]": "",
		"profiles: [off], volumes: ['data:/d']":          "",
	} {
		faults := strings.Join(mustLoad(t, withFolder("services: {web: {image: x, "+settings+"}}", "", nil)).Faults, "; ")
		if !strings.Contains(faults, want) || (want == "") != (faults == "") {
			t.Errorf("%s: %q", settings, faults)
		}
	}
}

func TestVariablesThatAreUnsetOrUnused(t *testing.T) {
	p := mustLoad(t, withFolder(`services: {web: {image: 'x:${TAG}', command: 'a $${SHELL_ONLY} ${EMPTY:-} ${PORT} pa$SECRET', environment: [PASSED]}}`,
		"TAG=1\nPASSED=yes\nTYPO=1\nBASE=a\nIDLE=${BASE}", nil))
	if diff := cmp.Diff([][]string{{"PORT"}, {"IDLE", "TYPO"}}, [][]string{p.Unset, p.UnusedEnv}); diff != "" {
		t.Error(diff)
	}
}

// The hashes are the labels of a volume and a network that Arcane 1.20 made.
func TestDefinitionsHashAsInCompose(t *testing.T) {
	define := func(volume string) *Project {
		return mustLoad(t, Files{Name: "anb", Compose: "services: {a: {image: x}}\nvolumes: {nn: " + volume + "}"})
	}
	const plain = "982377ac8397708870caf8b37529adcfc0a494bcd0a4cbf477c192f683051600"
	for volume, same := range map[string]bool{"": true, "{driver: local}": true, "{x-note: a}": true, "{labels: {backup: daily}}": false} {
		if got := define(volume).VolumeDefinitions["anb_nn"]; (got.Hash == plain) != same || got.Uncertain {
			t.Errorf("%s: %+v", volume, got)
		}
	}
	if !define("{driver_opts: {device: '${NAS}/x'}}").VolumeDefinitions["anb_nn"].Uncertain {
		t.Error("a device from an unknown variable is taken as certain")
	}
	if got := define("").NetworkDefinitions["anb_default"].Hash; got != "aae0b9f7a2835786785870e151113b589f165c51b86dca12a17a4538e6cb0a5c" {
		t.Errorf("the network's hash is %s", got)
	}
}

func TestEnvChoosesProfilesFilesAndName(t *testing.T) {
	files := withFolder("services: {web: {image: x}}", "COMPOSE_FILE=compose.yaml:more.yaml\nCOMPOSE_ENV_FILES=site.env\nCOMPOSE_PROJECT_NAME=Store", map[string]string{
		"more.yaml": "services: {debug: {image: x, profiles: [dev], privileged: true}}", "site.env": "COMPOSE_PROFILES=dev",
	})
	if p := mustLoad(t, files); len(p.Services) != 1 || p.Name != "shop" {
		t.Errorf("an Arcane that ignores them deploys %+v", p)
	}
	files.EnvChooses = true
	if p := mustLoad(t, files); len(p.Services) != 2 || p.Services[0].Inactive || p.Name != "store" || len(Judge(files)) != 1 {
		t.Errorf("an Arcane that obeys them deploys %+v, with %v", p, Judge(files))
	}
}
