package compose

import (
	"maps"
	"slices"
	"strings"
)

// Inherited are the variables that Arcane gives a project whose .env lacks them.
type Inherited struct {
	Values map[string]string
	// Hidden names those whose values are not known.
	Hidden []string
	// MayShareDotEnv is false if Arcane is known not to give all of .env to each service.
	MayShareDotEnv bool
}

// IsUnknown reports whether Arcane may give a variable a value that is not known.
func (in Inherited) IsUnknown(name string) bool {
	return slices.Contains(in.Hidden, name) || reference{name: name}.isArcanes() || name == "HOSTNAME" || strings.HasPrefix(name, "COMPOSE_") ||
		strings.ContainsAny(in.Values[name], "$#'\"\\\n") // Arcane shows a value before it is parsed.
}

// OwnSettingsOf is SettingsOf with the inherited variables, and without the settings that depend on an unknown one.
func OwnSettingsOf(files Files, in Inherited) (map[string]Settings, error) {
	written, err := SettingsOf(files)
	if err != nil {
		return nil, err
	}
	known := maps.Clone(in.Values)
	maps.DeleteFunc(known, func(name, _ string) bool { return in.IsUnknown(name) })
	files = withVariables(files, known)
	all, err := SettingsOf(files)
	if err != nil {
		return nil, err
	}
	// Whatever changes when the unknown ones get a value depends on them. If that makes a setting invalid, defaults are taken at their word.
	others, err := SettingsOf(withStandIns(files, func(ref reference) bool { return in.IsUnknown(ref.name) }))
	if err != nil {
		others, err = SettingsOf(withStandIns(files, func(ref reference) bool { return in.IsUnknown(ref.name) && ref.steers() }))
	}
	for name, s := range all {
		other := others[name]
		if s.Image != other.Image {
			s.Image = ""
		}
		maps.DeleteFunc(s.Variables, func(key, value string) bool {
			// A service that has .env as an env file does not get what was put before it here.
			return !has(written[name].Variables, key) || value == "" && in.IsUnknown(key) || value != other.Variables[key]
		})
		maps.DeleteFunc(s.Others, func(key, value string) bool { return value != other.Others[key] })
		s.Storage = slices.DeleteFunc(s.Storage, func(storage Storage) bool { return !slices.Contains(other.Storage, storage) })
		s.HasUnreadEnvFile = s.HasUnreadEnvFile || other.HasUnreadEnvFile
		all[name] = s
	}
	return all, err
}

// withVariables puts variables before those of .env, which may use or replace them. No value has a quote.
func withVariables(files Files, variables map[string]string) Files {
	var lines strings.Builder
	for name, value := range variables {
		lines.WriteString(name + "='" + value + "'\n")
	}
	files.Env = lines.String() + strings.TrimPrefix(files.Env, "\ufeff")
	return files
}

// withStandIns gives a value to each of the chosen variables that the files use.
func withStandIns(files Files, chosen func(reference) bool) Files {
	texts := []string{files.Compose, files.Override, files.Env}
	if files.Folder != nil {
		texts = slices.AppendSeq(texts, maps.Values(files.Folder.Text))
	}
	standIns := map[string]string{}
	for _, text := range texts {
		for _, ref := range referencesIn(text) {
			if chosen(ref) {
				standIns[ref.name] = standInFor(ref.fallback)
			}
		}
	}
	return withVariables(files, standIns)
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
