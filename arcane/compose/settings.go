package compose

import (
	"encoding/json"
	"fmt"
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
	Source, Target     string
	IsBind, IsReadOnly bool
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
				s.Storage = append(s.Storage, Storage{path.Clean(mount.Source), path.Clean(mount.Target), true, mount.ReadOnly})
			case types.VolumeTypeVolume:
				s.Storage = append(s.Storage, Storage{mount.Source, path.Clean(mount.Target), false, mount.ReadOnly})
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
		for _, statement := range ScanEnv(text) {
			if statement.Kind == EnvInherited && has(m.env, statement.Key) {
				variables[statement.Key] = m.env[statement.Key]
			}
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
