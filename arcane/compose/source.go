package compose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
)

// naming lists the settings of a service that decide which Docker objects it touches.
var naming = []string{"container_name", "volumes_from", "network_mode", "pid", "ipc"}

// source is what only the text before interpolation can tell.
type source struct {
	env          map[string]string
	declaredName string
	literals     map[string][]string // by setting: the strings that are written out, with no variable
	interpolated map[string]bool     // the settings that use a variable, in any service
	undefined    []Finding
	otherFiles   []Finding
	// steered holds the keys of env files whose value is up to Arcane.
	steered map[string]bool
	// portTexts holds the entries of ports: as they are written, and ports counts what they stand for.
	portTexts map[string]bool
	ports     int

	lacksVariable, unknownNames bool
	expanded                    int
}

// readSource also holds the files to their limits, before compose-go sees them.
func (m *model) readSource(configs []types.ConfigFile, env map[string]string) (*source, error) {
	s := &source{env: env, literals: map[string][]string{}, interpolated: map[string]bool{}, steered: map[string]bool{}, portTexts: map[string]bool{}}
	for _, ref := range m.outside {
		s.steered[ref.key], s.lacksVariable = s.steered[ref.key] || ref.steers(), true
	}
	for _, config := range configs {
		documents, err := m.decode(string(config.Content))
		if limit, ok := errors.AsType[YAMLLimitError](err); ok {
			return nil, fmt.Errorf("%s %w", config.Filename, limit)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %s", config.Filename, YAMLMistake(string(config.Content), err))
		}
		if err := s.walk(nil, documents); err != nil {
			return nil, err
		}
	}
	if m.ports+s.ports > maxPorts {
		return nil, fmt.Errorf("the project has more than %d ports; network_mode: host serves a service that needs them all", maxPorts)
	}
	return s, nil
}

func (m *model) decode(text string) ([]any, error) {
	roots, err := m.budget.Parse(text)
	documents := make([]any, len(roots))
	for i := 0; i < len(roots) && err == nil; i++ {
		err = roots[i].Decode(&documents[i])
	}
	return documents, err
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
			s.need(path[:n-1], reference{name: path[n-1]}, "")
		}
	}
	return nil
}

func (s *source) text(path []string, raw string) error {
	if len(path) == 0 {
		return nil
	}
	service, setting := locate(path)
	if err := checkReferences(raw); err != nil {
		return fmt.Errorf("%s %w", strings.TrimSpace(service+" "+setting), err)
	}
	used := referencesIn(raw)
	value, err := template.Substitute(raw, func(name string) (string, bool) {
		value, ok := s.env[name]
		s.expanded += len(value)
		if s.expanded > 4*maxBytes {
			return "", ok
		}
		return value, ok
	})
	if _, missing := errors.AsType[*template.MissingRequiredError](err); err != nil && !missing {
		return fmt.Errorf("%s has a broken ${...}; write $$ for a literal $", strings.TrimSpace(service+" "+setting))
	}
	if s.expanded > 4*maxBytes {
		return fmt.Errorf("the project's variables expand to more than %d bytes", 4*maxBytes)
	}
	if len(used) == 0 {
		s.literals[setting] = append(s.literals[setting], raw)
	} else if service != "" {
		s.interpolated[setting] = true
	}
	for _, ref := range used {
		s.need(path, ref, value)
	}

	switch last := path[len(path)-1]; {
	case len(path) == 1 && last == "name":
		s.declaredName = loader.NormalizeProjectName(value)
	case service != "" && setting == "ports" && len(path) == 3:
		_, _, count := foldRange(value)
		s.portTexts[raw], s.ports = true, s.ports+count
	case path[0] == "include":
		s.otherFiles = append(s.otherFiles, unjudged("", "include", "pulls in another file, which cannot be judged"))
	case service != "" && setting == "extends" && last == "file":
		s.otherFiles = append(s.otherFiles, unjudged(service, setting, "pulls in another file, which cannot be judged"))
	case holdsVariables(path) && !strings.Contains(value, "=") && len(used) > 0:
		s.undefined = append(s.undefined, finding(service, setting, "takes a variable whose name is itself a variable", value))
	case holdsVariables(path) && !strings.Contains(value, "="):
		s.need(path, reference{name: value}, "")
	}
	return nil
}

// need notes the use of a variable in a value. It is a finding if Arcane would
// fill in one of its secrets, or may steer what the project reaches.
func (s *source) need(path []string, ref reference, value string) {
	_, defined := s.env[ref.name]
	if defined && !s.steered[ref.name] || strings.HasPrefix(path[0], "x-") {
		return
	}
	service, setting := locate(path)
	s.lacksVariable = true
	if slices.Contains(naming, setting) || service == "" && slices.Contains([]string{"name", "external"}, path[len(path)-1]) {
		s.unknownNames = true
	}
	text := "uses " + ref.name + ", which the project does not define, so Arcane fills it from its own environment"
	// ${X:+text} writes text of the caller's choice, and a label can pass as Arcane's.
	inert := isInert(path) && (setting != "labels" || ref.operator != "+")
	switch {
	case !defined && ref.isSecret() && inert:
		value = "" // A change around the variable gives nothing more away.
	case inert, !ref.steers() && !s.steered[ref.name]:
		return
	case defined:
		text = "uses " + ref.name + ", whose value comes from Arcane's own environment"
	case !ref.braces && strings.ToUpper(ref.name) != ref.name: // It may be the rest of a password.
		text = "has a $ that Arcane fills from its own environment; write $$ for a literal one"
	}
	s.undefined = append(s.undefined, finding(service, setting, text, fmt.Sprint(ref, value)))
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
