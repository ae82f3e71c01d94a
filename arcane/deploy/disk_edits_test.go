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
		dotEnv  = "TAG=2\nDATA=/mnt/data\nACCESS=ro\nMODE=fast\nNOTE=kept\nWHO=5\nSITE=wiki\nCITY=Bern\n"
		envFile = "EXTRA=1\nWHO=${WHO}\nSITE\nDOMAIN=example.net\nURL=//${MODE}\n"
		text    = `services: {app: {image: 'app:${TAG:-1}', user: '${WHO:-0}', volumes: ['${DATA:-./data}:/data:${ACCESS:-rw}'], env_file: app.env,
  environment: {MODE: '${MODE:-slow}', NOTE: '${NOTE}', TZ: '${TZ:-UTC}', LEVEL: '${LEVEL:-info}', NAME: '${SITE}.${ZONE}', PLACE: '${CITY}', KEY: '${SECRET:-none}'}}}`
	)
	variables := map[string]string{
		"EXTRA": "1", "URL": "//fast", "MODE": "fast", "NOTE": "kept", "TZ": "Europe/Oslo", "LEVEL": "info", "DOMAIN": "example.net",
		"WHO": "5", "SITE": "wiki", "NAME": "wiki.home", "PLACE": "Bern", "KEY": "k", "ZONE": "home", "SECRET": "k",
	}
	inherited := compose.Inherited{Values: map[string]string{"DOMAIN": "example.org", "TZ": "Europe/Oslo", "ZONE": "home", "CITY": "Oslo"}, Hidden: []string{"SECRET"}}
	var c inventory.Container
	c.Image, c.Labels.Service, c.Config.Env = "app:2", "app", op.EnvEntries(variables)
	c.Mounts = []inventory.Mount{{Source: "/mnt/data", Destination: "/data"}}
	environment, _ := json.Marshal(variables)
	cached := settings{{"user", []byte(`"5"`)}, {"environment", environment}}

	for line, want := range map[string]string{
		"": "", "TAG=2": "image", "DATA=/mnt/data": "the mount data:/data", "ACCESS=ro": "the mount /mnt/data:/data", "MODE=fast": "variable MODE, variable URL", "NOTE=kept": "variable NOTE",
		"WHO=5": "variable WHO, user", "EXTRA=1": "variable EXTRA", "WHO=${WHO}": "variable WHO", "DOMAIN=example.net": "variable DOMAIN",
		"SITE=wiki": "variable NAME, variable SITE", "CITY=Bern": "variable PLACE",
	} {
		st := &project.Stack{Session: &op.Session{}}
		st.Path = "/projects/shop"
		st.Current.Source = compose.Files{
			Name: "shop", Compose: text, Env: strings.Replace(dotEnv, line, "", 1),
			Folder: &compose.Folder{Text: map[string]string{"app.env": strings.Replace(envFile, line, "", 1)}},
		}
		disk := newDiskEdits(st, func() compose.Inherited { return inherited })
		if got := strings.Join(disk.lackedBy(c, cached), ", "); got != want {
			t.Errorf("without %q the container lacks %q, want %q", line, got, want)
		}
	}
}
