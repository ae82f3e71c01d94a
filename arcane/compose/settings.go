package compose

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
)

// Settings are what a service is started with. They hold its secrets.
type Settings struct {
	Image, User string
	// Variables are those of environment and env_file. One that only Arcane knows is empty.
	Variables map[string]string
	// HasUnreadEnvFile says that the service may get more variables than those.
	HasUnreadEnvFile bool
	// Command has the entrypoint before it, if the files give one.
	Command []string
	Storage []Storage
	// Others has, by key, the Canonical form of each other setting that may use a variable.
	Others map[string]string
}

// A Storage is a volume or a bind of a service.
type Storage struct {
	// Source is a volume's key, or a clean path. It is empty for an anonymous volume.
	Source, Target string
	IsBind         bool
}

// SettingsOf returns the settings of each service.
func SettingsOf(files Files) (map[string]Settings, error) {
	m, err := load(files)
	if err != nil {
		return nil, err
	}
	all := map[string]Settings{}
	for name, c := range m.Services {
		s := Settings{Image: c.Image, User: c.User, Command: slices.Concat(c.Entrypoint, c.Command)}
		s.Variables, s.HasUnreadEnvFile = m.envFileVariables(c, files.Env)
		for key, value := range c.Environment {
			s.Variables[key] = m.env[key]
			if value != nil {
				s.Variables[key] = *value
			}
		}
		for _, mount := range c.Volumes {
			switch mount.Type {
			case types.VolumeTypeBind:
				s.Storage = append(s.Storage, Storage{path.Clean(mount.Source), path.Clean(mount.Target), true})
			case types.VolumeTypeVolume:
				s.Storage = append(s.Storage, Storage{mount.Source, path.Clean(mount.Target), false})
			}
		}
		s.Others = m.otherSettings(c)
		all[name] = s
	}
	return all, nil
}

// envFileVariables returns what a service's env files give it. Their values may use the variables of .env, and of the files before.
func (m *model) envFileVariables(c types.ServiceConfig, dotEnv string) (variables map[string]string, hasUnread bool) {
	variables, soFar := map[string]string{}, dotEnv
	for _, file := range c.EnvFiles {
		values, known := m.readVariables(file.Path)
		text, _ := m.read(file.Path, EnvFile)
		soFar += "\n" + strings.TrimPrefix(text, "\ufeff")
		resolved, err := values, error(nil)
		if strings.Contains(text, "$") {
			resolved, err = ParseEnv(soFar)
		}
		for key := range values {
			variables[key] = resolved[key]
		}
		hasUnread = hasUnread || !known || err != nil
	}
	return variables, hasUnread
}

// notAmongOthers are the settings that Settings has a field for, or that Arcane resolves in a way of its own.
var notAmongOthers = []string{"image", "environment", "env_file", "volumes", "build", "develop", "extends", "label_file"}

func (m *model) otherSettings(c types.ServiceConfig) map[string]string {
	c.Ports = m.unfolded(c)
	var encoded map[string]json.RawMessage
	text, _ := json.Marshal(c) // What compose-go has loaded, it can encode.
	_ = json.Unmarshal(text, &encoded)
	others := map[string]string{}
	for key := range m.interpolated {
		if !slices.Contains(notAmongOthers, key) && !strings.HasPrefix(key, "x-") && (key != "labels" || c.LabelFiles == nil) {
			others[key] = Canonical(key, encoded[key])
		}
	}
	return others
}

// Canonical returns a setting, as compose-go encodes it, in a form that is the same for the same meaning.
func Canonical(key string, encoded []byte) string {
	var value any
	_ = json.Unmarshal(encoded, &value) // A setting that is absent has no text.
	if list, isList := value.([]any); isList && key == "ports" {
		ports := make([]string, len(list))
		for i, port := range list {
			ports[i] = fmt.Sprint(port)
		}
		value = slices.Compact(slices.Sorted(slices.Values(ports)))
	}
	text, _ := json.Marshal(value)
	return string(text)
}

// FromArcane reports whether Arcane gives a variable to a project whose .env lacks it.
// The names are those of its global variables, and of its container's.
func FromArcane(names []string, variable string) bool {
	return slices.Contains(names, variable) || reference{name: variable}.isArcanes() || variable == "HOSTNAME" || strings.HasPrefix(variable, "COMPOSE_")
}

// OwnSettingsOf is SettingsOf without the settings that depend on a variable which .env leaves to Arcane. See FromArcane for the names.
func OwnSettingsOf(files Files, names []string) (map[string]Settings, error) {
	all, err := SettingsOf(files)
	if err != nil {
		return nil, err
	}
	// Whatever changes when those variables get a value depends on them. If that makes a setting invalid, defaults are taken at their word.
	others, err := SettingsOf(withStandIns(files, func(ref reference) bool { return FromArcane(names, ref.name) }))
	if err != nil {
		others, err = SettingsOf(withStandIns(files, func(ref reference) bool { return FromArcane(names, ref.name) && ref.steers() }))
	}
	for name, s := range all {
		other := others[name]
		if s.Image != other.Image {
			s.Image = ""
		}
		maps.DeleteFunc(s.Variables, func(key, value string) bool {
			return value == "" && FromArcane(names, key) || value != other.Variables[key]
		})
		maps.DeleteFunc(s.Others, func(key, value string) bool { return value != other.Others[key] })
		s.Storage = slices.DeleteFunc(s.Storage, func(storage Storage) bool { return !slices.Contains(other.Storage, storage) })
		all[name] = s
	}
	return all, err
}

// withStandIns gives a value to each of the chosen variables that .env lacks.
func withStandIns(files Files, chosen func(reference) bool) Files {
	defined, _ := ParseEnv(files.Env)
	texts := []string{files.Compose, files.Override, files.Env}
	if files.Folder != nil {
		texts = slices.AppendSeq(texts, maps.Values(files.Folder.Text))
	}
	var standIns strings.Builder
	for _, text := range texts {
		for _, ref := range referencesIn(text) {
			if !has(defined, ref.name) && chosen(ref) {
				standIns.WriteString(ref.name + "=" + standInFor(ref.fallback) + "\n")
			}
		}
	}
	files.Env = standIns.String() + strings.TrimPrefix(files.Env, "\ufeff")
	return files
}

// standInFor returns another value of the same form as a default, such as an address or a duration. A number fits most settings.
func standInFor(fallback string) string {
	switch last := strings.LastIndexAny(fallback, "0123456789"); {
	case fallback == "true":
		return "false"
	case fallback == "false":
		return "true"
	case last < 0:
		return "7351"
	case fallback[last] == '1':
		return fallback[:last] + "2" + fallback[last+1:]
	default:
		return fallback[:last] + "1" + fallback[last+1:]
	}
}
