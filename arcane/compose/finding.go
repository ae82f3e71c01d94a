package compose

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
)

// Finding is one way in which a project or a container reaches into the host.
type Finding struct {
	Service string `json:"service,omitzero"` // empty for a top-level setting
	Setting string `json:"setting"`
	Text    string `json:"text"` // holds no value that came from a variable
	// Unjudged marks something that could not be read, and so may do anything.
	Unjudged bool `json:"unjudged,omitzero"`

	value [sha256.Size]byte // tells apart findings whose Text hides the difference
}

func finding(service, setting, text, value string) Finding {
	return Finding{Service: service, Setting: setting, Text: text, value: sha256.Sum256([]byte(value))}
}

func unjudged(service, setting, text string) Finding {
	return Finding{Service: service, Setting: setting, Text: text, Unjudged: true}
}

// String is the finding as one line of a preview.
func (f Finding) String() string {
	return strings.TrimSpace(f.Service+" "+f.Setting) + ": " + f.Text
}

// Added returns the findings of after that before does not have. What cannot
// be judged always counts as added, since any write may have changed its effect.
func Added(before, after []Finding) []Finding {
	had := map[Finding]bool{}
	for _, f := range before {
		had[f] = !f.Unjudged
	}
	return slices.DeleteFunc(slices.Clone(after), func(f Finding) bool { return had[f] })
}

func sorted(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Setting, b.Setting),
			cmp.Compare(a.Text, b.Text), bytes.Compare(a.value[:], b.value[:]))
	})
	return slices.Compact(findings)
}
