package deploy

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

func TestADeletedLineIsAnEditAndAGlobalVariableIsNone(t *testing.T) {
	const (
		dotEnv  = "TAG=2\nDATA=./new\nMODE=fast\nNOTE=kept\nWHO=5\n"
		envFile = "EXTRA=1\nURL=//${MODE}\n"
		text    = `services: {app: {image: 'app:${TAG:-1}', user: '${WHO:-0}', volumes: ['${DATA:-./old}:/data'], env_file: app.env,
  environment: {MODE: '${MODE:-slow}', NOTE: '${NOTE}', TZ: '${TZ:-UTC}', LEVEL: '${LEVEL:-info}'}}}`
	)
	variables := map[string]string{"EXTRA": "1", "URL": "//fast", "MODE": "fast", "NOTE": "kept", "TZ": "Europe/Oslo", "LEVEL": "info", "DOMAIN": "example.org"}
	var c inventory.Container
	c.Image, c.Labels.Service, c.Config.Env = "app:2", "app", op.EnvEntries(variables)
	c.Mounts = []inventory.Mount{{Source: "/projects/shop/new", Destination: "/data"}}
	environment, _ := json.Marshal(variables)
	cached := settings{{"user", []byte(`"5"`)}, {"environment", environment}}

	for line, want := range map[string]string{
		"": "", "TAG=2": "image", "DATA=./new": "the mount old:/data", "MODE=fast": "variable MODE, variable URL", "NOTE=kept": "variable NOTE", "WHO=5": "user", "EXTRA=1": "variable EXTRA",
	} {
		st := &project.Stack{}
		st.Current.Source = compose.Files{
			Name: "shop", Compose: text, Env: strings.Replace(dotEnv, line, "", 1),
			Folder: &compose.Folder{Text: map[string]string{"app.env": strings.Replace(envFile, line, "", 1)}},
		}
		disk := newDiskEdits(st, func() []string { return []string{"DOMAIN", "TZ"} })
		if got := strings.Join(disk.lackedBy(c, cached), ", "); got != want {
			t.Errorf("without %q the container lacks %q, want %q", line, got, want)
		}
	}
}
