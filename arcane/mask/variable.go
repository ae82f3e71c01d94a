package mask

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/mask/internal/looks"
)

// project is what compose files tell about the values and files beside them.
// The zero value knows nothing, and one that is in use is never changed.
type project map[fact]bool

type fact struct {
	kind factKind
	name string
}

type factKind int

const (
	isService      factKind = iota
	isOpenVariable          // an image, a port or a mount is made of it, so Docker shows it to anyone
	isEnvFile
	isSecretFile
)

func (p project) has(kind factKind, name string) bool { return p[fact{kind, name}] }

// note records what a value at the given keys of a compose file tells.
func (p project) note(keys []string, value string) {
	switch {
	case len(keys) < 3:
	case keys[0] == "secrets" && keys[2] == "file":
		p[fact{isSecretFile, path.Clean(value)}] = true
	case keys[0] != "services":
	case keys[2] == ownName:
		p[fact{isService, value}] = true
	case keys[2] == "container_name":
		p[fact{isService, value}] = true
	case keys[2] == "env_file":
		p[fact{isEnvFile, path.Clean(value)}] = true
	case keys[2] == "image", keys[2] == "ports", keys[2] == "volumes":
		for _, after := range strings.Split(value, "$")[1:] {
			after = strings.TrimPrefix(after, "{")
			p[fact{isOpenVariable, after[:skip(after, 0, isVarByte)]}] = true
		}
	}
}

// inProject returns a Masker that also knows what p does.
func (m *Masker) inProject(p project) *Masker {
	if m == nil || len(p) == 0 {
		return m
	}
	next := *m
	next.project = maps.Clone(p)
	maps.Copy(next.project, m.project)
	return &next
}

// variableSpans lists what to hide of the value of a variable, which is s from
// start on. whole says that the value is not readable at all.
func (m *Masker) variableSpans(name, s string, start, depth int) (found []span, whole bool) {
	value := s[start:]
	if slices.Contains(m.harmless, name) {
		return shifted(scan(value, place{}), start), false
	}
	blanked, defaults := blankReferences(value)
	if len(defaults) == 1 && defaults[0].end == len(value) && defaults[0].start == 0 && depth < maxNesting {
		// In NAME: ${OTHER:-default}, either name may speak for the default if the other does not speak against it.
		ref := defaults[0]
		for _, names := range [][2]string{{name, ref.name}, {ref.name, name}} {
			if looks.NamesSecret(names[1]) && names[0] != names[1] || looks.Suspect(names[1]) && !looks.Suspect(names[0]) {
				continue
			}
			if found, whole := m.variableSpans(names[0], s[:len(s)-1], start+ref.fallback, depth+maxNesting/2); !whole {
				return found, false
			}
		}
	}
	parts, readable := looks.Readable(name, blanked)
	if !readable && !m.project.explains(name, blanked) {
		return appendValue(nil, s, start, len(s)), true
	}
	for _, part := range parts {
		found = appendValue(found, s, start+part.Start, start+part.End)
	}
	for _, ref := range defaults {
		inner, _ := m.variableSpans(ref.name, s[:start+ref.end-1], start+ref.fallback, maxNesting)
		found = append(found, inner...)
	}
	return append(found, shifted(scan(value, place{}), start)...), false
}

// explains reports whether a value is a service's name, or is in plain view elsewhere.
func (p project) explains(name, value string) bool {
	host, port, _ := strings.Cut(value, ":")
	service := p.has(isService, host) && (port == "" || len(port) <= 5 && all(port, isDigit))
	return (service || p.has(isOpenVariable, name) && looks.Plain(value)) && !looks.Suspect(name)
}

// blankReferences blanks out the references and placeholders of a value, and
// lists the references that have a default.
func blankReferences(value string) (string, []reference) {
	if !strings.ContainsAny(value, "$*") {
		return value, nil
	}
	var blanks []span
	var defaults []reference
	for i := 0; i < len(value); i++ {
		end := i
		if ref, ok := referenceAt(value, i); ok {
			if end = ref.end; ref.fallback > 0 {
				defaults = append(defaults, ref)
			}
		} else if name := value[i+1:]; value[i] == '$' && isUpperName(name[:skip(name, 0, isVarByte)]) {
			end = skip(value, i+1, isVarByte)
		} else if strings.HasPrefix(value[i:], Placeholder) {
			end = i + len(Placeholder)
		} else if strings.HasPrefix(value[i:], "$$") {
			i++
			continue
		}
		if end > i {
			blanks, i = append(blanks, span{i, end}), end-1
		}
	}
	return splice(value, blanks, func(i int) string { return strings.Repeat(looks.Blank, blanks[i].end-blanks[i].start) }), defaults
}

// shifted moves spans, in place, by an offset.
func shifted(spans []span, by int) []span {
	for i := range spans {
		spans[i] = span{spans[i].start + by, spans[i].end + by}
	}
	return spans
}
