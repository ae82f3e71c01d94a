package mask

import (
	"strings"

	"github.com/rarcane-go/rarcane/arcane/internal/envfile"
	"github.com/rarcane-go/rarcane/arcane/mask/internal/looks"
)

// configSpans lists what to hide of a program's configuration. It parses no
// format, so that it serves nginx, JSON, YAML, TOML, INI, XML and scripts alike,
// and a file with a mistake in it too. allSecret hides every value.
func (m *Masker) configSpans(text string, allSecret bool) []span {
	if word := strings.TrimSpace(text); word != "" && !strings.ContainsAny(word, " \t\n={<") {
		// A file of one word is how a password is handed to a program.
		start := strings.Index(text, word)
		found, _ := m.variableSpans("", text[:start+len(word)], start, 0)
		return merged(m.literals.find(found, text, inCommands))
	}
	found := appendGenerated(scan(text, place{kind: command}), text, 0)
	found = appendNamedValues(found, text)
	found = m.appendSettings(found, text, allSecret)
	return merged(m.literals.find(found, text, inValues))
}

// secretInFile is secretName for a file, where a plain "key" or a list of "tokens" is a secret too.
func secretInFile(name string) bool {
	singular := strings.TrimSuffix(name, "s")
	return secretName(name) || secretName(singular) && !strings.EqualFold(singular, "max_token") || strings.EqualFold(singular, "key")
}

// appendNamedValues appends the value that follows each secret-looking name, wherever on a line that stands.
func appendNamedValues(found []span, s string) []span {
	remark := false
	for i := 0; i < len(s); i++ {
		if i == 0 || isBreak(s[i-1]) {
			remark = isRemark(s[skip(s, i, isBlank):])
		}
		end := skip(s, i, isNameByte)
		if end > i && strings.IndexByte("/!&*", at(s, i-1)) < 0 && at(s, end) != '/' && !strings.HasSuffix(s[:i], "${") && secretInFile(s[i:end]) {
			if value, ok := valueAfterName(s, i, end, remark); ok {
				if !harmlessValue(s[value.start:value.end]) {
					found = appendValue(found, s, value.start, value.end)
				}
				end = value.end
				if remark := skip(s, end+quoteLen(s, end), isBlank); at(s, remark) == '#' {
					found = appendClearText(found, s, remark)
				}
			}
		}
		i = end
	}
	return found
}

// valueAfterName bounds the value of the name s[i:j] in any of these forms:
//
//	name: v    name = v    "name": "v"    name v;    <name>v</name>    ('name', 'v')    key="name" value="v"
func valueAfterName(s string, i, j int, remark bool) (span, bool) {
	first := startsLine(s, i-quoteLen(s, i-1)) || at(s, i-1) == '$' && startsLine(s, i-1)
	v := skip(s, j+quoteLen(s, j), func(c byte) bool { return isBlank(c) || c == ']' })
	if next := skip(s, v, func(c byte) bool { return isSpace(c) || isQuote(c) || c == ',' }); strings.HasPrefix(s[next:], "value") {
		if after := skip(s, next+len("value"), isQuote); at(s, after) == ':' || at(s, after) == '=' {
			v, first = after, true
		}
	}
	separator := at(s, v)
	switch {
	case separator == '>' && at(s, i-1) == '<':
		start := skip(s, v+1, isSpace)
		end := skip(s, start, func(c byte) bool { return c != '<' })
		return span{start, start + len(strings.TrimSpace(s[start:end]))}, true
	case strings.EqualFold(s[i:j], "key") && !first && separator != ':', strings.HasPrefix(s[v:], "=="), strings.HasPrefix(s[v:], "://"):
		return span{}, false
	case separator == ':' || separator == '=' || separator == ',':
		if v++; at(s, v) == '>' && separator == '=' || at(s, v) == '=' && separator == ':' {
			v++
		}
		v = skip(s, v, isBlank)
		if separator == ',' && (!isQuote(at(s, v)) || !isQuote(at(s, j)) || at(s, i-2) == '[' && at(s, i) != '-') {
			return span{}, false
		}
	case !isBlank(at(s, v-1)), isProse(s, v, !first):
		return span{}, false
	case remark && !isQuote(at(s, v)) && (!first || isLetter(at(s, skip(s, skip(s, v, func(c byte) bool { return !isSpace(c) }), isBlank)))):
		return span{}, false // In a comment only a setting of two words counts; anything longer is a sentence.
	}
	return valueInFile(s, afterAnchor(s, v), first)
}

// valueInFile bounds the value at v. A bare one takes the rest of the line if its name started the line.
func valueInFile(s string, v int, wholeLine bool) (span, bool) {
	switch c := at(s, v); {
	case strings.HasPrefix(s[v:], `"""`), strings.HasPrefix(s[v:], "'''"):
		body, _, _ := strings.Cut(s[v+3:], s[v:v+3])
		return span{v + 3, v + 3 + len(body)}, true
	case isQuote(c) || c == '`':
		end := closingQuote(s, v)
		for c == '\'' && strings.HasPrefix(s[end:], "''") { // YAML and SQL double a quote to escape it
			end = closingQuote(s, end+1)
		}
		return span{v + 1, end}, true
	case c == 0, isBreak(c), opensBlock(s[v:lineEnd(s[:min(len(s), v+16)], v)]), strings.HasPrefix(s[v:], "!secret "), strings.HasPrefix(s[v:], "# "):
		return span{}, false
	}
	start, end := v, lineEnd(s, v)
	if closer := strings.IndexByte("[{", s[v]); closer >= 0 && !strings.HasPrefix(s[v:], "{{") {
		if n := strings.LastIndexByte(s[v:end], "]}"[closer]); n > 0 && (!wholeLine || strings.Trim(s[v+n+1:end], " \t,;") == "") {
			return span{v + 1, v + n}, true
		}
	} else if !wholeLine {
		start, end = valueAt(s, v, " \t,&")
	}
	return span{start, start + len(strings.TrimRight(s[start:end], " \t,;"))}, true
}

// closingQuote is the offset of the quote that closes the one at open, or else the end of s.
func closingQuote(s string, open int) int {
	for i := open + 1; i < len(s); i++ {
		if s[i] == '\\' {
			i++
		} else if s[i] == s[open] {
			return i
		}
	}
	return len(s)
}

// opensBlock reports whether what follows a key says that its value is on the next lines.
func opensBlock(value string) bool {
	value, _, _ = strings.Cut(value, " #")
	value = strings.TrimSpace(value)
	return value == "" || len(value) <= 3 && strings.IndexByte("|>[{(", value[0]) >= 0 && strings.Trim(value[1:], "+-0123456789") == ""
}

// appendSettings applies the stricter rule of variables to the lines that call
// for it: upper-case names, names that hint at a secret, and all that is nested
// under an environment or a secret.
func (m *Masker) appendSettings(found []span, text string, allSecret bool) []span {
	section, block, blockIndent, literal := "", "", -1, false
	if allSecret {
		section = "secret"
	}
	for i := len(text) - len(strings.TrimPrefix(text, envfile.BOM)); i < len(text); i = skip(text, lineEnd(text, i), isBreak) {
		line, start := readSettingLine(text, i), skip(text, i, isBlank)
		if start >= line.end {
			continue
		}
		body := text[start:line.end]
		if start-i < blockIndent || start-i == blockIndent && !strings.HasPrefix(body, "- ") {
			block, blockIndent, literal = "", -1, false
		}
		if isRemark(body) {
			found = append(found, shifted(appendTold(nil, "# "+strings.TrimLeft(body, "#;/")), line.end-len("# "+strings.TrimLeft(body, "#;/")))...)
		}
		switch above := section + block; {
		case literal:
			found = append(found, span{start, line.end})
		case body[0] == '[' && body[len(body)-1] == ']' && start == i && !strings.Contains(body, ",") && !strings.Contains(body, `["`):
			if section = ""; allSecret || looks.NamesSecret(body) {
				section = "secret"
			}
		case line.name == "":
			if item := strings.Trim(body, "-[]{}(), \t"); looks.NamesSecret(above) && item != "" && !isRemark(body) {
				found = m.appendSetting(found, text, "secret", start+strings.Index(body, item), len(item))
			}
		case opensBlock(text[line.value:line.end]):
			secret := secretInFile(line.name) || looks.NamesSecret(above)
			if blockIndent < 0 && (secret || place{}.field(line.name).kind == environment) {
				block, blockIndent = " "+line.name, start-i
			}
			literal = secret && strings.ContainsAny(text[line.value:line.end], "|>")
		case above != "" || isUpperName(line.name) || isAccountList(line.name, text[line.value:line.end]) ||
			looks.Suspect(line.name) && !secretInFile(line.name) && !strings.HasSuffix(line.name, "_pass"):
			if !looks.Suspect(above) {
				above = "" // The word "environment" says nothing about a variable.
			}
			found = m.appendSetting(found, text, strings.TrimSpace(above+" "+line.name), line.value, line.end-line.value)
		}
	}
	return found
}

// isAccountList reports whether a setting is user=name:password, or several of those.
func isAccountList(name, value string) bool {
	return oneOf(name, []string{"user", "users", "account", "accounts"}) && strings.Contains(value, ":") && !strings.Contains(value, ": ")
}

// appendSetting appends what to hide of the n bytes at v, as the value of a variable, without its quotes and its comma.
func (m *Masker) appendSetting(found []span, text, name string, v, n int) []span {
	value := strings.TrimRight(text[afterAnchor(text[:v+n], v):v+n], ",;")
	v = afterAnchor(text[:v+n], v)
	start, end := v, v+len(value)
	if isQuote(at(value, 0)) {
		if closing := closingQuote(text[:end], v); closing < end && !isQuote(at(text, closing+1)) {
			start, end = v+1, closing
		} else if closing == end {
			start++ // The quote shows, since it may be the mistake that is looked for.
		}
	} else if before, _, cut := strings.Cut(value, " #"); cut && !looks.NamesSecret(name) {
		end = v + len(strings.TrimRight(before, " \t"))
	}
	spans, _ := m.variableSpans(name, text[:end], start, 0)
	return append(found, spans...)
}
