package config

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A Problem is one thing wrong with the settings, and what to do about it.
type Problem struct {
	// Setting names the variable or key, and where it was set.
	Setting string `json:"setting"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func (p Problem) String() string { return p.Setting + ": " + p.Message + "; " + p.Fix }

// Problems is the error of every refusal to start.
type Problems []Problem

func (ps Problems) Error() string {
	var b strings.Builder
	b.WriteString("the settings need fixing:")
	for _, p := range ps {
		fmt.Fprintf(&b, "\n  %s: %s\n    fix: %s", p.Setting, p.Message, p.Fix)
	}
	return b.String()
}

// A fault is a Problem that does not know its setting yet.
type fault struct{ message, fix string }

func (f *fault) Error() string { return f.message + "; " + f.fix }

func bad(message, fix string) error { return &fault{message, fix} }

// suggest names the known word that is nearest to an unknown one.
func suggest(unknown string, known []string) string {
	best, least := "", len(unknown)/2+1
	for _, word := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(unknown), strings.ToLower(word))
		// The right key in the wrong table is nearer than any misspelling.
		if lastPart(word) == lastPart(unknown) {
			distance = 0
		}
		if distance < least {
			best, least = word, distance
		}
	}
	if best == "" {
		return "remove it; docs/settings.md lists the settings"
	}
	return "did you mean " + best + "?"
}

func lastPart(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
