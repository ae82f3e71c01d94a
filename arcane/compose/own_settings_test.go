package compose

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestOtherSettingsAreThoseThatDotEnvDecides(t *testing.T) {
	got, err := OwnSettingsOf(Files{
		Name: "shop", Env: "PORTS=8009-8010\nROOT=false\n",
		Compose: `services: {app: {image: app, restart: always, ports: ['${PORTS}:9-10'], privileged: '${ROOT}', user: '${UID:-1}'}}`,
	}, Inherited{Hidden: []string{"UID"}})
	ports := `[{"mode":"ingress","target":10,"published":"8010","protocol":"tcp"},{"mode":"ingress","target":9,"published":"8009","protocol":"tcp"}]`
	want := map[string]string{"ports": Canonical("ports", []byte(ports)), "privileged": Canonical("privileged", nil)}
	if diff := cmp.Diff(want, got["app"].Others); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestADefaultOfAnyTypeHidesNoOtherSetting(t *testing.T) {
	for _, setting := range []string{
		"stop_grace_period: '${A:-1s}'", "read_only: '${A:-true}'", "ports: ['${A:-0.0.0.0}:80:80']", "mem_limit: '${A:-64m}'", "pull_policy: '${A:-always}'",
	} {
		got, err := OwnSettingsOf(Files{Name: "shop", Env: "WHO=5\n", Compose: "services: {app: {image: app, user: '${WHO}', " + setting + "}}"}, Inherited{Hidden: []string{"A"}})
		isTakenAtItsWord := strings.HasPrefix(setting, "pull_policy")
		if others := got["app"].Others; err != nil || others["user"] != `"5"` || len(others) > 1 != isTakenAtItsWord {
			t.Errorf("beside %s: %v, %v", setting, others, err)
		}
	}
}

func TestOwnSettingsLeaveOutWhatArcaneMayFillIn(t *testing.T) {
	got, err := OwnSettingsOf(Files{
		Name: "shop", Env: "\ufeffDATA=./data\nMEDIA=${DISK}/media\nMODE=fast\n",
		Compose: `services: {app: {image: 'app:${TAG:-1}', environment: [PASSED, 'MODE=${MODE}', 'TZ=${TZ:-UTC}', 'LEVEL=${LEVEL:-info}', 'GONE=${GONE}'], volumes: ['${DATA}:/data', '${MEDIA}:/media']}}`,
	}, Inherited{Hidden: []string{"DISK", "PASSED", "TAG", "TZ"}})
	want := Settings{Variables: map[string]string{"MODE": "fast", "LEVEL": "info", "GONE": ""}, Storage: []Storage{{"data", "/data", true, false}}}
	if diff := cmp.Diff(want, got["app"], cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAnEnvFileMayUseDotEnv(t *testing.T) {
	got, err := OwnSettingsOf(Files{
		Name: "shop", Env: "HOST=db", Compose: `services: {app: {image: app, env_file: [a.env, b.env]}}`,
		Folder: &Folder{Text: map[string]string{"a.env": "\ufeffURL=//${HOST}\r\n", "b.env": "FULL=${URL}/x\nZONE=${TZ:-UTC}"}},
	}, Inherited{Hidden: []string{"TZ"}})
	if diff := cmp.Diff(map[string]string{"URL": "//db", "FULL": "//db/x"}, got["app"].Variables); err != nil || diff != "" || got["app"].HasUnreadEnvFile {
		t.Error(err, diff, got["app"].HasUnreadEnvFile)
	}
}
