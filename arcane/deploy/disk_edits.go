package deploy

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

// diskEdits finds the edits of .env and env files that Arcane's settings miss, since it caches those until the compose file changes.
// Its functions work once, and only when asked. Files that cannot be read give no settings, so Arcane's are then all there is to go by.
type diskEdits struct {
	st *project.Stack
	// asWritten are the settings if Arcane fills in no variable, and own those that stand whatever it fills in.
	asWritten, own func() map[string]compose.Settings
	fromArcane     func() []string
}

func newDiskEdits(st *project.Stack, fromArcane func() []string) diskEdits {
	d := diskEdits{st: st, fromArcane: sync.OnceValue(fromArcane)}
	d.asWritten = sync.OnceValue(func() map[string]compose.Settings {
		all, _ := compose.SettingsOf(st.Current.Source)
		return all
	})
	d.own = sync.OnceValue(func() map[string]compose.Settings {
		all, _ := compose.OwnSettingsOf(st.Current.Source, d.fromArcane())
		return all
	})
	return d
}

// lackedBy names what differs between the files and a container that was made from the cached settings.
func (d diskEdits) lackedBy(c inventory.Container, cached settings) (names []string) {
	written, isRead := d.asWritten()[c.Labels.Service]
	if d.differences(c, cached, written) != nil {
		names = d.differences(c, cached, d.own()[c.Labels.Service])
	}
	if !isRead || written.HasUnreadEnvFile {
		return names
	}
	dotEnv, _ := compose.ParseEnv(d.st.Current.Source.Env) // Arcane can be set to give all of it to each service.
	for _, key := range slices.Sorted(maps.Keys(valueOf[map[string]string](cached, "environment"))) {
		_, isGiven := written.Variables[key]
		if _, isShared := dotEnv[key]; !isGiven && !isShared && !compose.FromArcane(d.fromArcane(), key) {
			names = append(names, "variable "+key)
		}
	}
	return names
}

func (d diskEdits) differences(c inventory.Container, cached settings, files compose.Settings) (names []string) {
	if files.Image != "" && inventory.FamiliarRef(files.Image) != inventory.FamiliarRef(c.Image) && !strings.HasPrefix(c.Image, "sha256:") {
		names = append(names, "image")
	}
	variables := valueOf[map[string]string](cached, "environment")
	for _, key := range slices.Sorted(maps.Keys(files.Variables)) {
		// An empty one is not looked for in the container, whose image may give it a value.
		if value := files.Variables[key]; value == "" && variables[key] != "" && !files.HasUnreadEnvFile || value != "" && !slices.Contains(c.Config.Env, key+"="+value) {
			names = append(names, "variable "+key)
		}
	}
	for _, bind := range op.Filter(files.Storage, func(s compose.Storage) bool { return s.IsBind }) {
		has := false
		for _, m := range c.Mounts { // Where a relative path starts is up to Arcane.
			isIt := strings.HasSuffix(path.Clean(m.Source), strings.TrimLeft(bind.Source, "./~")) || m.Source == d.st.OnHost(bind.Source)
			has = has || m.Destination == bind.Target && isIt
		}
		if !has {
			names = append(names, "the mount "+bind.Source+":"+bind.Target)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(files.Others)) {
		if compose.Canonical(key, valueOf[jsontext.Value](cached, key)) != files.Others[key] && !slices.Contains(unhashed, key) {
			names = append(names, key)
		}
	}
	return names
}
