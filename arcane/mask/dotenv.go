package mask

import (
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"

	"github.com/rarcane-go/rarcane/arcane/internal/ascii"
	"github.com/rarcane-go/rarcane/arcane/internal/envfile"
	"github.com/rarcane-go/rarcane/arcane/internal/looks"
	"github.com/rarcane-go/rarcane/arcane/internal/spot"
)

// DotEnv masks a .env file. From a line that cannot be parsed to the end,
// everything is one placeholder.
func (m *Masker) DotEnv(text string) string { return m.maskFile(text, dotEnvUnits) }

func dotEnvUnits(m *Masker, text string) []unit {
	m = m.WithDotEnv(text)
	var units []unit
	for _, s := range envfile.ScanMasked(text, Placeholder) {
		whole := spot.Span{Start: s.Start, End: s.End}
		switch {
		case s.Kind == envfile.Comment:
			units = appendComment(units, text, whole)
		case s.Kind == envfile.Invalid || isStray(text, s):
			units = append(units, sealedUnit(text, unreadable, whole))
		case s.Kind == envfile.Assignment:
			units = append(units, m.assignmentUnit(text, s))
		}
	}
	for i, u := range units {
		if u.key == commentKey {
			m.judgeComment(units, i, text, true)
		}
	}
	return units
}

// isStray reports whether a statement is more likely a piece of the value above
// it, such as a line of wrapped base64, than a key.
func isStray(text string, s envfile.Statement) bool {
	if s.Kind == envfile.Inherited {
		return !ascii.IsUpperName(s.Key)
	}
	return strings.Trim(text[s.Value:s.End], "=") == "" && looks.Random(s.Key)
}

func (m *Masker) assignmentUnit(text string, s envfile.Statement) unit {
	u := unit{Span: spot.Span{Start: s.Value, End: s.End}, key: m.apply(place{kind: keyName}, s.Key), value: text[s.Value:s.End]}
	if s.Quote != 0 {
		u.quote, u.value = u.value[:1], u.value[1:len(u.value)-1]
	}
	p := place{kind: variable, name: s.Key}
	u.variable, u.project = true, m.project
	switch {
	case s.IsRemark(text):
		u.hidden, u.variable = m.commentSpans(u.value, true), false
		return u
	case s.Quote == '\'' && strings.Contains(u.value, "$") && !slices.Contains(m.harmless, s.Key):
		p.kind = opaque // In single quotes, ${X} is no reference.
	}
	u.hidden, u.sealed = m.judge(p, u.value)
	return u
}

func dotEnvSecrets(secrets []string, text string) []string {
	for _, s := range envfile.Scan(text) {
		if s.Kind != envfile.Assignment || s.IsRemark(text) {
			continue
		}
		value := text[s.Value:s.End]
		if s.Quote != 0 {
			value = value[1 : len(value)-1]
		}
		secrets = spot.AppendSecrets(secrets, s.Key, value)
		if (strings.Contains(value, `\`) || strings.Contains(value, "$$")) && strings.Count(value, "{") <= spot.MaxNesting {
			// What arrives differs from what is written. A statement that fails has no value to arrive.
			parsed, _ := dotenv.UnmarshalWithLookup(text[s.Start:s.End], func(string) (string, bool) { return "", true })
			secrets = spot.AppendSecrets(secrets, s.Key, parsed[s.Key])
		}
	}
	return secrets
}
