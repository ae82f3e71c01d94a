package compose

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"
)

// arcaneVariables are set in Arcane's own process. Inside a .env file Arcane 1
// prefers its own value of a variable to the one that the file has just set.
var arcaneVariables = []string{
	"ADMIN_STATIC_API_KEY", "AGENT_TOKEN", "DATABASE_URL", "DOCKER_HOST", "ENCRYPTION_KEY", "HOME",
	"JWT_SECRET", "OIDC_CLIENT_SECRET", "PATH", "PROJECTS_DIRECTORY", "PWD",
}

// naming lists the settings of a service that decide which Docker objects it touches.
var naming = []string{"container_name", "volumes_from", "network_mode", "pid", "ipc"}

// source is what only the text before interpolation can tell.
type source struct {
	env          map[string]string
	declaredName string
	literals     map[string][]string // by setting: the strings that are written out, with no variable
	undefined    []Finding
	otherFiles   []Finding
	extendsFile  bool
	unknownNames bool
	expanded     int
}

var yamlLine = regexp.MustCompile(`line \d+`)

func readSource(configs []types.ConfigFile, env map[string]string, outside []outsideRef) (*source, error) {
	s := &source{env: env, literals: map[string][]string{}}
	for _, ref := range outside {
		// The name is not shown: in a value such as pa$$$word it is part of the secret.
		s.undefined = append(s.undefined, finding("", strings.TrimSpace(".env "+ref.key),
			"takes a variable from Arcane's own environment", ref.variable))
	}
	for _, config := range configs {
		for decoder := yaml.NewDecoder(bytes.NewReader(config.Content)); ; {
			var document any
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				where := strings.TrimSpace(config.Filename + " " + yamlLine.FindString(err.Error()))
				return nil, fmt.Errorf("%s is not valid YAML: check indentation, quotes, aliases and repeated keys", where)
			}
			if err := s.walk(nil, document); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// walk visits every value with the keys that lead to it. Aliases are already resolved.
func (s *source) walk(path []string, node any) error {
	switch node := node.(type) {
	case map[string]any:
		for key, value := range node {
			if err := s.walk(append(slices.Clip(path), key), value); err != nil {
				return err
			}
		}
	case map[any]any:
		for key, value := range node {
			if err := s.walk(append(slices.Clip(path), fmt.Sprint(key)), value); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range node {
			if err := s.walk(path, item); err != nil {
				return err
			}
		}
	case string:
		return s.text(path, node)
	case nil:
		if n := len(path); n > 1 && holdsVariables(path[:n-1]) {
			s.need(path[:n-1], path[n-1], "")
		}
	}
	return nil
}

func (s *source) text(path []string, raw string) error {
	if len(path) == 0 {
		return nil
	}
	var used []string
	value, err := template.Substitute(raw, func(name string) (string, bool) {
		used = append(used, name)
		value, ok := s.env[name]
		if s.expanded += len(value); s.expanded > 8*maxBytes {
			return "", ok
		}
		return value, ok
	})
	service, setting := locate(path)
	if _, missing := errors.AsType[*template.MissingRequiredError](err); err != nil && !missing {
		return fmt.Errorf("%s has a broken ${...}; write $$ for a literal $", strings.TrimSpace(service+" "+setting))
	}
	if s.expanded > 8*maxBytes {
		return fmt.Errorf("the project's variables expand to more than %d bytes", 8*maxBytes)
	}
	if len(used) == 0 {
		s.literals[setting] = append(s.literals[setting], raw)
	}
	for _, name := range used {
		if _, ok := s.env[name]; !ok && raw != "$"+name && !strings.Contains(raw, "${"+name) && setting == "environment" {
			// An unescaped $ in a password: the name is part of the secret.
			s.undefined = append(s.undefined, finding(service, setting, "has a $ that Arcane fills from its own environment; write $$ for a literal one", name))
			continue
		}
		s.need(path, name, value)
	}

	switch last := path[len(path)-1]; {
	case len(path) == 1 && last == "name":
		s.declaredName = loader.NormalizeProjectName(value)
	case path[0] == "include":
		s.otherFiles = append(s.otherFiles, unjudged("", "include", "pulls in another file, which cannot be judged"))
	case service != "" && setting == "extends" && last == "file":
		s.extendsFile = true
		s.otherFiles = append(s.otherFiles, unjudged(service, setting, "pulls in another file, which cannot be judged"))
	case holdsVariables(path) && !strings.Contains(value, "=") && len(used) > 0:
		s.undefined = append(s.undefined, finding(service, setting, "takes a variable whose name is itself a variable", value))
	case holdsVariables(path) && !strings.Contains(value, "="):
		s.need(path, value, "")
	}
	return nil
}

// need notes the use of a variable, which is a finding if the project does not define it.
func (s *source) need(path []string, name, value string) {
	if _, ok := s.env[name]; ok || strings.HasPrefix(path[0], "x-") {
		return
	}
	service, setting := locate(path)
	if slices.Contains([]string{"environment", "labels", "command", "image", "ports"}, setting) {
		value = "" // a change around the variable gives nothing more away
	}
	shown := name
	if !envKey.MatchString(name) {
		shown = "a variable"
	}
	s.undefined = append(s.undefined, finding(service, setting,
		"uses "+shown+", which the project does not define, so Arcane fills it from its own environment", name+"="+value))
	if slices.Contains(naming, setting) || service == "" && slices.Contains([]string{"name", "external"}, path[len(path)-1]) {
		s.unknownNames = true
	}
}

// holdsVariables reports whether a name alone at path asks for the variable of that name.
func holdsVariables(path []string) bool {
	return len(path) > 2 && slices.Contains([]string{
		"environment", "build.args", "pre_start.environment", "post_start.environment", "pre_stop.environment",
	}, strings.Join(path[2:], "."))
}

// locate names a place as findings do: a service and its setting, or a top-level entry.
func locate(path []string) (service, setting string) {
	if len(path) > 2 && (path[0] == "services" || path[0] == "jobs") {
		return path[1], path[2]
	}
	return "", strings.Join(path[:min(2, len(path))], ".")
}

// show returns a value that the setting spells out, and no other: one that came
// through a variable may hold a secret.
func (s *source) show(setting, value string) string {
	if len(value) <= 120 && slices.ContainsFunc(s.literals[setting], func(raw string) bool { return strings.Contains(raw, value) }) {
		return value
	}
	return "set by a variable"
}
