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
	// asWritten are the settings if Arcane fills in no variable, and own those that are sure with what it does fill in.
	asWritten, own func() map[string]compose.Settings
	inherited      func() compose.Inherited
}

func newDiskEdits(st *project.Stack, inherited func() compose.Inherited) diskEdits {
	d := diskEdits{st: st, inherited: sync.OnceValue(inherited)}
	d.asWritten = sync.OnceValue(func() map[string]compose.Settings {
		all, _ := compose.SettingsOf(st.Current.Source)
		return all
	})
	d.own = sync.OnceValue(func() map[string]compose.Settings {
		all, _ := compose.OwnSettingsOf(st.Current.Source, d.inherited())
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
	if isRead && !written.HasUnreadEnvFile {
		names = append(names, d.lostVariables(c.Labels.Service, valueOf[map[string]string](cached, "environment"))...)
	}
	return names
}

// lostVariables names those that a service has, and that neither the files nor Arcane would give it again.
func (d diskEdits) lostVariables(service string, had map[string]string) (names []string) {
	dotEnv, _ := compose.ParseEnv(d.st.Current.Source.Env)
	hadDotEnv := !slices.ContainsFunc(slices.Collect(maps.Keys(dotEnv)), func(key string) bool { return !isIn(had, key) })
	for _, key := range slices.Sorted(maps.Keys(had)) {
		if isIn(d.asWritten()[service].Variables, key) {
			continue
		}
		in := d.inherited()
		isInherited := in.IsUnknown(key) || isIn(in.Values, key) && in.Values[key] == had[key]
		isShared := in.MayShareDotEnv && hadDotEnv && isIn(dotEnv, key)
		if !isInherited && !isShared && !d.own()[service].HasUnreadEnvFile {
			names = append(names, "variable "+key)
		}
	}
	return names
}

func isIn(variables map[string]string, key string) bool {
	_, found := variables[key]
	return found
}

func (d diskEdits) differences(c inventory.Container, cached settings, files compose.Settings) (names []string) {
	if files.Image != "" && inventory.FamiliarRef(files.Image) != inventory.FamiliarRef(c.Image) && !strings.HasPrefix(c.Image, "sha256:") {
		names = append(names, "image")
	}
	had := valueOf[map[string]string](cached, "environment")
	for _, key := range slices.Sorted(maps.Keys(files.Variables)) {
		has := slices.Contains(c.Config.Env, key+"="+files.Variables[key])
		if files.Variables[key] == "" { // It may be one that is only passed on, which leaves the image's value.
			has = files.HasUnreadEnvFile || isIn(had, key) && had[key] == ""
		}
		if !has {
			names = append(names, "variable "+key)
		}
	}
	for _, storage := range files.Storage {
		m := op.Find(c.Mounts, func(m inventory.Mount) bool { return m.Destination == storage.Target })
		if storage.IsBind && !d.isSource(m.Source, storage.Source) || storage.IsReadOnly == m.RW {
			names = append(names, "the mount "+storage.Source+":"+storage.Target)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(files.Others)) {
		if compose.Canonical(key, valueOf[jsontext.Value](cached, key)) != files.Others[key] && !slices.Contains(unhashed, key) {
			names = append(names, key)
		}
	}
	return names
}

// isSource reports whether a path of the host is the one that the files name.
func (d diskEdits) isSource(mounted, named string) bool {
	mounted = path.Clean(mounted)
	if rest, inHome := strings.CutPrefix(named, "~"); inHome {
		return strings.HasSuffix(mounted, rest)
	}
	if !path.IsAbs(named) {
		if !d.st.SeesHostFolder() {
			return strings.HasSuffix(mounted, path.Join("/", path.Base(d.st.Path), named))
		}
		named = path.Join(d.st.Path, named)
	}
	return mounted == named || mounted == d.st.OnHost(named)
}
