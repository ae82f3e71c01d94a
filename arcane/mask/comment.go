package mask

import "strings"

const commentKey = "a comment"

// notes start a remark, though they look like variables.
var notes = []string{"note", "todo", "fixme", "warning", "important", "nb", "tip", "example", "see", "optional", "required"}

// appendComment adds the comment at c. Comments on neighbouring lines are one
// unit, since a value that is commented out may run over several.
func appendComment(units []unit, text string, c span) []unit {
	if n := len(units) - 1; n >= 0 && units[n].key == commentKey {
		if between := text[units[n].end:c.start]; strings.TrimSpace(between) == "" && strings.Count(between, "\n") == 1 {
			units[n].end, units[n].value = c.end, text[units[n].start:c.end]
			return units
		}
	}
	return append(units, unit{span: c, key: commentKey, value: text[c.start:c.end]})
}

// commentSpans hides the settings that are commented out, and what Text would.
// amongVariables says that the comment stands where any key is a variable.
func (m *Masker) commentSpans(s string, amongVariables bool) []span {
	found := m.spans(place{}, s)
	blockIndent := -1 // of a commented-out environment:
	for i := 0; i < len(s); i = skip(s, lineEnd(s, i), isBreak) {
		line := readCommentLine(s, i)
		i = line.end
		if line.indent <= blockIndent {
			blockIndent = -1
		}
		p := place{}.field(line.name)
		switch {
		case line.name == "":
			continue
		case !line.equals && p.kind == environment && line.value == line.end:
			blockIndent = line.indent
			continue
		case !line.equals && p.kind == command:
			for _, sp := range m.spans(p, s[line.value:line.end]) {
				found = append(found, span{line.value + sp.start, line.value + sp.end})
			}
			continue
		case line.equals, p.kind == environment, blockIndent >= 0:
		case oneOf(line.name, notes), !isUpperName(line.name) && p.kind != secret && (!amongVariables || !isLower(line.name[0])):
			continue
		}
		if m.sealed(place{kind: variable, name: line.name}) {
			i = commentValueEnd(s, line)
			start, end := line.value, i
			if end-start >= 2 && isQuote(s[start]) && s[end-1] == s[start] {
				start, end = start+1, end-1
			}
			found = appendValue(found, s, start, end)
		}
	}
	return merged(found)
}

// commentLine is a line of a comment, read as NAME=VALUE or NAME: VALUE.
type commentLine struct {
	name       string // empty if it is neither
	equals     bool
	indent     int
	value, end int
}

func readCommentLine(s string, i int) commentLine {
	end := i + len(strings.TrimRight(s[i:lineEnd(s, i)], " \t"))
	s = s[:end]
	marks := skip(s, i, isBlank)
	start := skip(s, marks, func(c byte) bool { return c == '#' || isBlank(c) })
	line := commentLine{indent: start - marks, end: end}
	for _, lead := range []string{"- ", "export ", `"`, "'"} {
		if strings.HasPrefix(s[start:], lead) {
			start = skip(s, start+len(lead), isBlank)
		}
	}
	nameEnd := skip(s, start, isNameByte)
	sep := skip(s, nameEnd+quoteLen(s, nameEnd), isBlank)
	name := s[start:nameEnd]
	line.equals = at(s, sep) == '='
	colon := at(s, sep) == ':' && (sep+1 == end || isBlank(s[sep+1]) || isUpperName(name) && s[sep+1] != '/')
	if (line.equals || colon) && (isLetter(at(name, 0)) || at(name, 0) == '_') {
		line.name, line.value = name, skip(s, sep+1, isBlank)
		if quote := at(s, start-1); isQuote(quote) && sep == nameEnd && s[end-1] == quote && end > line.value {
			line.end-- // "NAME=VALUE"
		}
	}
	return line
}

// commentValueEnd follows a value onto the next lines: to its closing quote, or
// to the end of its block.
func commentValueEnd(s string, line commentLine) int {
	value, end := s[line.value:line.end], line.end
	switch first := at(value, 0); {
	case isQuote(first) && strings.IndexByte(value[1:], first) < 0:
		if n := strings.IndexByte(s[end:], first); n >= 0 {
			return end + n + 1
		}
		return len(s)
	case len(value) <= 3 && (first == '|' || first == '>'):
		for end < len(s) {
			next := readCommentLine(s, skip(s, lineEnd(s, end), isBreak))
			if next.indent <= line.indent {
				break
			}
			end = next.end
		}
	}
	return end
}
