package mask

import (
	"cmp"
	"slices"
	"strings"
)

// Changes names, in order, the hidden values that differ between two versions of
// a file: services.db.environment.PASSWORD, or a .env key. It holds no value.
type Changes struct {
	Dropped []string // gone, with no new value in their place
	Changed []string // replaced, which a masked diff cannot show
}

// ComposeChanges compares two unmasked compose files. Even a nil Masker compares.
func (m *Masker) ComposeChanges(before, after string) Changes {
	return m.changes(before, after, composeUnits)
}

// DotEnvChanges compares two unmasked .env files.
func (m *Masker) DotEnvChanges(before, after string) Changes {
	return m.changes(before, after, dotEnvUnits)
}

// slot is where a hidden value is kept: a key and, inside a command or a comment, a label.
type slot struct{ key, label string }

func (m *Masker) changes(before, after string, read reader) Changes {
	m = cmp.Or(m, New(nil))
	now, switches := map[slot][]string{}, map[string]bool{}
	for _, u := range read(m, after) {
		switches[u.key] = u.sealed && oneOf(u.value[u.prefix:], booleans) // a new value, though it shows
		u.addValues(now)
	}
	was := map[slot][]string{}
	for _, u := range read(m, before) {
		u.addValues(was)
	}

	var c Changes
	for at, values := range was {
		name := at.key
		if name == commentKey {
			name = strings.TrimSpace(name + " " + strings.TrimRight(at.label, "=:"))
		}
		switch lost := slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(now[at], value) }); {
		case lost && len(now[at]) < len(values) && !switches[at.key]:
			c.Dropped = append(c.Dropped, name)
		case lost, len(now[at]) > 0 && now[at][len(now[at])-1] != values[len(values)-1]: // of a repeated key, the last counts
			c.Changed = append(c.Changed, name)
		}
	}
	slices.Sort(c.Dropped)
	slices.Sort(c.Changed)
	return Changes{slices.Compact(c.Dropped), slices.Compact(c.Changed)}
}

func (u unit) addValues(values map[slot][]string) {
	var pieces []string
	for _, s := range u.hidden {
		pieces = append(pieces, u.value[s.start:s.end])
	}
	if u.sealed && len(pieces) > 0 {
		at := slot{key: u.key}
		values[at] = append(values[at], strings.Join(pieces, "\x00"))
		return
	}
	for i, label := range u.labels() {
		values[slot{u.key, label}] = append(values[slot{u.key, label}], pieces[i])
	}
}
