package mask

import (
	"strings"

	"github.com/rarcane-go/rarcane/arcane/mask/internal/looks"
)

func isTokenByte(c byte) bool { return c > ' ' && strings.IndexByte("\"'`,;()<>[]{}=:@&?|/\\", c) < 0 }

// appendGenerated appends the words of s, from start on, that look made by a
// machine. It serves where people write: in comments, labels, commands and
// files. Logs and results are full of ids, so it does not serve there.
func appendGenerated(found []span, s string, start int) []span {
	done := start
	for i := start; i < len(s); i++ {
		if strings.HasPrefix(s[i:], "-p") {
			i += len("-p") // MySQL's flag
		} else if s[i] == '-' && at(s, i-1) == ':' {
			i++ // the mark of a default
		}
		end := skip(s, i, isTokenByte)
		word := strings.TrimRight(s[i:end], ".")
		isReference := at(s, i-1) == '{' && at(s, i-2) == '$' || at(word, 0) == '$' && isName(word[1:])
		if looks.Generated(word) && !isReference && !strings.HasSuffix(s[:i], "sha256:") {
			whole := base64Around(s, span{i, i + len(word)}, done)
			found, done, end = append(found, whole), whole.end, max(end, whole.end)
		}
		i = end
	}
	return found
}

// base64Around widens a word over the slashes and the padding of base64, but
// not over the plain words of a path. It starts no earlier than from.
func base64Around(s string, word span, from int) span {
	isBase64 := func(c byte) bool { return isAlnum(c) || c == '+' }
	isPathWord := func(segment string) bool { return len(segment) > 2 && all(segment, isLower) }
	for word.start > from && s[word.start-1] == '/' {
		start := word.start - 1
		for start > from && isBase64(s[start-1]) {
			start--
		}
		if isPathWord(s[start:word.start-1]) || strings.IndexByte(".:-_", at(s, start-1)) >= 0 {
			break
		}
		word.start = start
	}
	for at(s, word.end) == '/' {
		end := skip(s, word.end+1, isBase64)
		if isPathWord(s[word.end+1 : end]) {
			break
		}
		word.end = end
	}
	if end := skip(s, word.end, func(c byte) bool { return c == '=' }); !isTokenByte(at(s, end)) && !isQuote(at(s, end)) || end > word.end+1 {
		word.end = end
	}
	return word
}

// recallWords start a remark that keeps an earlier value, as in "# was hunter2".
var recallWords = []string{"was", "old", "previous", "previously", "formerly"}

// appendTold appends the values that the sentences of a comment give away:
// "the password is hunter2" and "was hunter2".
func appendTold(found []span, s string) []span {
	previous := "" // the word before, and "#" at the start of a remark
	for i := skip(s, 0, isSpace); i < len(s); {
		end := skip(s, i, func(c byte) bool { return !isSpace(c) })
		word := strings.TrimRight(s[i:end], ":")
		if bare := strings.TrimLeft(word, "#("); bare != word {
			previous, word = "#", bare
		}
		tells := previous == "#" && oneOf(word, recallWords) || oneOf(word, []string{"is", "was"}) && secretName(previous)
		if v := skip(s, end, isBlank); tells && v < len(s) && !isBreak(s[v]) {
			start, stop := valueAt(s, v, " \t")
			value := s[start:stop]
			_, plain := looks.Readable("", value)
			// A plain word with more words after it is the sentence going on.
			goesOn := start == v && (isProse(s, v, true) || all(strings.TrimRight(value, "."), isLower) && strings.HasSuffix(strings.TrimRight(value, "."), "ed"))
			if !goesOn && (!plain || previous != "#") && !strings.ContainsAny(value, "=") && !strings.HasSuffix(value, ":") {
				found, end = appendValue(found, s, start, stop), max(end, stop)
			}
		}
		if word != "" {
			previous = word
		}
		i = skip(s, end, isSpace)
	}
	return found
}

// appendClearText appends the remark at i, which stands beside a hidden value, if
// it is one odd word. That is often the password of a hash, or the one before.
func appendClearText(found []span, s string, i int) []span {
	start := skip(s, i, func(c byte) bool { return c == '#' || isBlank(c) })
	word := strings.TrimRight(s[start:lineEnd(s, start)], " \t")
	_, readable := looks.Readable("", word)
	if len(word) < 6 || readable || strings.ContainsAny(word, " \t=") || isWord(strings.Trim(word, "().!")) {
		return found
	}
	return append(found, span{start, start + len(word)})
}

// cryptSchemes name the password hashes that htpasswd and its relatives write.
var cryptSchemes = []string{"1", "2a", "2b", "2x", "2y", "5", "6", "7", "y", "apr1", "argon2i", "argon2d", "argon2id", "pbkdf2", "pbkdf2-sha256", "pbkdf2-sha512", "scrypt"}

// passwordHash hides a hash such as $2y$10$..., whose scheme is s[i:j]. In a compose file each $ is doubled.
func (sc *scanner) passwordHash(i, j int) int {
	s := sc.s
	if !oneOf(s[i:j], cryptSchemes) {
		return 0
	}
	end := skip(s, j, func(c byte) bool {
		return isNameByte(c) || strings.IndexByte("$/+=", c) >= 0 || c == ',' && s[i+1] == 'r'
	})
	if end-j < 12 {
		return 0
	}
	start := i - 1
	if at(s, start-1) == '$' {
		start--
	}
	sc.found = append(sc.found, span{start, end})
	return end
}
