// Package mask hides secrets in whatever leaves rarcane, and puts them back
// when a masked file is written again.
package mask

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Placeholder stands where a value was hidden.
const Placeholder = "***REDACTED***"

// Masker hides secrets. A nil Masker hides nothing.
type Masker struct{ harmless, literals []string }

var (
	userinfo  = regexp.MustCompile(`(://[^/:@\s]*:)[^@\s]+@`)
	secretKey = regexp.MustCompile(`(?i)(password|secret|token|api_?key|sshkey)$`)
	setting   = regexp.MustCompile(`(?m)^([ #-]*)([A-Z][A-Z0-9_]*)(=|: )([^$\r\n].*)$`)
)

// New returns a Masker that also hides the given literal secrets.
func New(harmlessKeys []string, secrets ...string) *Masker {
	return (&Masker{harmless: append([]string{"TZ", "PUID", "PGID", "PATH"}, harmlessKeys...)}).With(secrets...)
}

// With returns a Masker that also hides the given literal secrets.
func (m *Masker) With(secrets ...string) *Masker {
	if m == nil {
		return nil
	}
	return &Masker{m.harmless, slices.DeleteFunc(slices.Concat(m.literals, secrets), func(s string) bool { return s == "" })}
}

// WithEnv returns a Masker that also hides a container's own secrets.
func (m *Masker) WithEnv(env []string) *Masker {
	for _, entry := range env {
		if key, value, _ := strings.Cut(entry, "="); secretKey.MatchString(key) {
			m = m.With(value)
		}
	}
	return m
}

// Text masks free text.
func (m *Masker) Text(s string) string {
	if m == nil {
		return s
	}
	for _, secret := range m.literals {
		s = strings.ReplaceAll(s, secret, Placeholder)
	}
	return userinfo.ReplaceAllString(s, "${1}"+Placeholder+"@")
}

// JSON masks any JSON value.
func (m *Masker) JSON(doc []byte) []byte {
	if m == nil {
		return doc
	}
	var out bytes.Buffer
	dec, enc := jsontext.NewDecoder(bytes.NewReader(doc)), jsontext.NewEncoder(&out)
	for {
		tok, err := dec.ReadToken()
		if err != nil {
			return []byte(`"` + Placeholder + `"`)
		}
		if kind, n := dec.StackIndex(dec.StackDepth()); tok.Kind() == '"' && (kind != '{' || n%2 == 0) {
			value, at := tok.String(), dec.StackPointer()
			if secretKey.MatchString(at.LastToken()) || at.Parent().LastToken() == "environment" && !slices.Contains(m.harmless, at.LastToken()) {
				value = Placeholder
			}
			tok = jsontext.String(m.DotEnv(value))
		}
		if enc.WriteToken(tok) != nil {
			return []byte(`"` + Placeholder + `"`)
		}
		if dec.StackDepth() == 0 {
			return bytes.TrimSpace(out.Bytes())
		}
	}
}

// Compose masks a compose file.
func (m *Masker) Compose(text string) string { return m.DotEnv(text) }

// DotEnv masks a .env file.
func (m *Masker) DotEnv(text string) string {
	if m == nil {
		return text
	}
	return m.Text(setting.ReplaceAllStringFunc(text, func(line string) string {
		p := setting.FindStringSubmatch(line)
		if slices.Contains(m.harmless, p[2]) {
			return line
		}
		return p[1] + p[2] + p[3] + Placeholder
	}))
}

// RestoreCompose puts the hidden values of original back into edited.
func (m *Masker) RestoreCompose(edited, original string) (string, error) {
	return m.RestoreDotEnv(edited, original)
}

// RestoreDotEnv puts the hidden values of original back into edited.
func (m *Masker) RestoreDotEnv(edited, original string) (string, error) {
	lines := strings.Split(edited, "\n")
	for i, line := range lines {
		for was := range strings.SplitSeq(original, "\n") {
			if m.DotEnv(was) == line {
				lines[i] = was
			}
		}
		if strings.Contains(lines[i], Placeholder) {
			return "", errors.New("a placeholder stands where no value was hidden")
		}
	}
	return strings.Join(lines, "\n"), nil
}
