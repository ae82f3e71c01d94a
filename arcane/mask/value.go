package mask

import "strings"

// maxNesting bounds ${A:-${B:-...}}; what lies deeper is hidden whole.
const maxNesting = 8

// appendValue appends what to hide of the value s[start:end]: all of it but a
// boolean and its ${VAR} references, whose defaults are values again. A bare
// $name inside a value is hidden with it, since it is usually part of a password.
func appendValue(found []span, s string, start, end int) []span {
	return appendNested(found, s[:end], start, 0)
}

func appendNested(found []span, s string, start, depth int) []span {
	value := s[start:]
	if value == "" || oneOf(value, booleans) || value[0] == '$' && isUpperName(value[1:]) {
		return found
	}
	literal := start
	flush := func(end int) {
		text := s[literal:end]
		joins := len(text) < len(value) && len(text) <= 3 && strings.Trim(text, ":/@,;-_. =") == ""
		if text != "" && !joins {
			found = append(found, span{literal, end})
		}
	}
	for i := start; i < len(s) && depth < maxNesting; i++ {
		if (s[i] == '$' || s[i] == '\\') && at(s, i+1) == '$' {
			i++
			continue
		}
		ref, ok := referenceAt(s, i)
		if !ok {
			continue
		}
		flush(i)
		if ref.fallback > 0 {
			found = appendNested(found, s[:ref.end-1], ref.fallback, depth+1)
		}
		literal, i = ref.end, ref.end-1
	}
	flush(len(s))
	return found
}

// reference is a ${NAME}, ${NAME:-default} or ${NAME:?message}.
type reference struct {
	name     string
	start    int // at the $
	fallback int // where the default starts; 0 if there is none
	end      int // after the closing brace
}

// maxReference keeps the search for a closing brace from making a scan quadratic.
const maxReference = 1024

func referenceAt(s string, i int) (reference, bool) {
	if s[i] != '$' || at(s, i+1) != '{' || isDigit(at(s, i+2)) {
		return reference{}, false
	}
	op := skip(s, i+2, isVarByte)
	ref := reference{name: s[i+2 : op], start: i}
	if at(s, op) == '}' {
		ref.end = op + 1
		return ref, ref.name != ""
	}
	if at(s, op) == ':' {
		op++
	}
	switch at(s, op) {
	case '-', '+', '=':
		ref.fallback = op + 1
	case '?':
	default:
		return reference{}, false
	}
	for j, open := op, 1; j < min(len(s), op+maxReference) && !isBreak(s[j]); j++ {
		switch s[j] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				ref.end = j + 1
				return ref, ref.name != ""
			}
		}
	}
	return reference{}, false
}

// skipValue is skip that steps over references, which may hold any byte.
func skipValue(s string, i int, class func(byte) bool) (end, lastReference int) {
	for i < len(s) {
		if ref, ok := referenceAt(s, i); ok {
			i, lastReference = ref.end, ref.end
		} else if class(s[i]) {
			i++
		} else {
			break
		}
	}
	return i, lastReference
}
