package mask

import (
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/mask/internal/looks"
)

var (
	// secretEndings make a name secret however it is joined: PGPASSWORD, authtoken.
	secretEndings = []string{
		"password", "passwd", "passphrase", "passcode", "secret", "token", "credential", "credentials", "authorization", "cookie",
		"apikey", "authkey", "accesskey", "secretkey", "privatekey", "privkey", "masterkey", "masterauth", "basicauth",
		"basicauth.users", "digestauth.users", "pass", "pwd",
	}
	// secretWords make a name secret only as its whole last word.
	secretWords = []string{"auth", "creds", "dsn", "jwt", "pat", "pepper", "pin", "psk", "pw", "salt"}
	notSecret   = []string{"bypass", "compass", "proxy_pass", "fastcgi_pass", "uwsgi_pass", "grpc_pass", "oldpwd", "no-password", "no-auth"}
	// openKeys are the words before "key" that make it an ordinary one.
	openKeys = []string{"public", "pub", "sort", "cache", "primary", "foreign", "idempotency", "host", "routing", "partition", "sandbox", "gpg"}
	// qualifiers may follow the word that matters: SECRET_KEY_BASE, PASSWORD_HASH.
	qualifiers = []string{"base", "b", "hash", "hex", "value"}
	// descriptors end the name of something that only tells about a secret, or is an identifier.
	descriptors = []string{
		"algorithm", "commit", "count", "days", "digest", "dir", "enabled", "endpoint", "expiry", "file", "header", "host", "hostname",
		"id", "image", "issuer", "length", "level", "lifetime", "method", "mode", "name", "path", "policy", "provider", "revision",
		"seconds", "sha", "tag", "timeout", "ttl", "type", "uri", "url", "user", "username", "version",
	}
	booleans = []string{"true", "false", "yes", "no", "on", "off"}
	// states are what a secret-looking key says when it does not hold the secret.
	states = []string{
		"null", "nil", "none", "ok", "set", "unset", "missing", "required", "invalid", "expired", "enabled", "disabled",
		"configured", "running", "bearer", "basic", "oauth", "...", "…",
	}
)

// secretName reports whether a key, label or flag looks as if it holds a secret.
func secretName(name string) bool {
	rest, word := lastWord(name)
	for rest != "" && oneOf(word, qualifiers) {
		rest, word = lastWord(rest)
	}
	if word == "" {
		return false
	}
	stem := name[:len(rest)+len(word)]
	switch {
	case endsWithAny(stem, secretEndings):
		return name != "PWD" && !endsWithAny(stem, notSecret)
	case oneOf(word, secretWords):
		return !endsWithAny(stem, notSecret)
	case strings.EqualFold(word, "key"):
		_, before := lastWord(rest)
		return before != "" && !oneOf(before, openKeys)
	}
	return isUpperName(name) && !oneOf(word, descriptors) &&
		(strings.Contains(name, "PASSWORD") || strings.Contains(name, "SECRET") || strings.Contains(name, "TOKEN") || strings.Contains(name, "API_KEY")) &&
		!looks.Measures(word)
}

func describes(name string) bool {
	_, word := lastWord(name)
	return oneOf(word, descriptors)
}

// lastWord splits off the last word of a snake, kebab, dotted or camel name.
// Digits after it do not count.
func lastWord(name string) (rest, word string) {
	end := len(name)
	for end > 0 && !isLetter(name[end-1]) {
		end--
	}
	start := end
	for start > 0 && isLower(name[start-1]) {
		start--
	}
	for all := start == end; start > 0 && isUpper(name[start-1]); {
		if start--; !all {
			break
		}
	}
	return name[:start], name[start:end]
}

// harmlessValue reports whether a value may show even under a secret-looking key.
func harmlessValue(s string) bool {
	if name, ok := strings.CutPrefix(s, "secret:"); ok && isName(name) {
		return true
	}
	keyFile := strings.HasPrefix(s, "/run/secrets/") ||
		(strings.HasPrefix(s, "/") || strings.HasPrefix(s, "./")) && endsWithAny(s, []string{".pem", ".key", ".crt", ".json"})
	return s == "" || oneOf(s, booleans) || oneOf(s, states) || keyFile && !strings.ContainsAny(s, " \n=")
}

// oneOf and endsWithAny take lower-case lists and ignore the case of s.
func oneOf(s string, list []string) bool {
	return slices.ContainsFunc(list, func(item string) bool {
		return len(item) == len(s) && item[0]|0x20 == s[0]|0x20 && strings.EqualFold(item, s)
	})
}

func endsWithAny(s string, list []string) bool {
	last := at(s, len(s)-1) | 0x20
	return slices.ContainsFunc(list, func(item string) bool {
		return item[len(item)-1] == last && len(s) >= len(item) && strings.EqualFold(s[len(s)-len(item):], item)
	})
}

// at is s[i], and 0 outside s.
func at(s string, i int) byte {
	if i < 0 || i >= len(s) {
		return 0
	}
	return s[i]
}

// skip returns the first offset from i whose byte is not in the class.
func skip(s string, i int, class func(byte) bool) int {
	for i < len(s) && class(s[i]) {
		i++
	}
	return i
}

func all(s string, class func(byte) bool) bool { return s != "" && skip(s, 0, class) == len(s) }

func isDigit(c byte) bool    { return c-'0' < 10 }
func isLower(c byte) bool    { return c-'a' < 26 }
func isUpper(c byte) bool    { return c-'A' < 26 }
func isLetter(c byte) bool   { return isLower(c | 0x20) }
func isAlnum(c byte) bool    { return isLetter(c) || isDigit(c) }
func isVarByte(c byte) bool  { return isAlnum(c) || c == '_' }
func isNameByte(c byte) bool { return isVarByte(c) || c == '-' || c == '.' }
func isBlank(c byte) bool    { return c == ' ' || c == '\t' }
func isBreak(c byte) bool    { return c == '\n' || c == '\r' }
func isSpace(c byte) bool    { return isBlank(c) || isBreak(c) }
func isQuote(c byte) bool    { return c == '"' || c == '\'' }

func isWord(s string) bool { return all(s, isLetter) }
func isName(s string) bool { return all(s, isNameByte) }

// isUpperName reports whether s is written as variables usually are.
func isUpperName(s string) bool {
	return !isDigit(at(s, 0)) && all(s, func(c byte) bool { return isUpper(c) || isDigit(c) || c == '_' })
}

func lineEnd(s string, i int) int { return skip(s, i, func(c byte) bool { return !isBreak(c) }) }
