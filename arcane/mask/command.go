package mask

import (
	"slices"
	"strings"
)

// shortFlags lists the programs that take a password under a name that does not
// say so. MySQL's clients take it only joined to the flag.
var shortFlags = map[string][]string{
	"redis-cli": {"-a"}, "valkey-cli": {"-a"}, "keydb-cli": {"-a"},
	"curl":    {"-u", "--user"},
	"sshpass": {"-p"}, "login": {"-p"}, "mongo": {"-p"}, "mongosh": {"-p"}, "mongodump": {"-p"}, "cypher-shell": {"-p"},
	"mosquitto_pub": {"-P"}, "mosquitto_sub": {"-P"}, "sqlcmd": {"-P"}, //nolint:misspell // The broker is spelled so.
}

// toolOf is the program in charge once word has been read.
func toolOf(current, word string) string {
	if strings.HasPrefix(word, "mysql") || strings.HasPrefix(word, "mariadb") {
		return "mysql"
	}
	if _, known := shortFlags[word]; known {
		return word
	}
	return current
}

// takesSecret reports whether the argument after flag is a secret.
func takesSecret(tool, flag string) bool {
	return at(flag, 0) == '-' && isName(flag) && (flag == "--key" || secretName(flag) || slices.Contains(shortFlags[tool], flag))
}

// takesVariable reports whether the argument after flag is NAME=VALUE.
func takesVariable(flag string) bool { return flag == "-e" || flag == "--env" || flag == "--build-arg" }

// flag hides the value of the flag s[i:j].
func (sc *scanner) flag(i, j int) int {
	s, flag := sc.s, sc.s[i:j]
	if sc.tool == "mysql" && strings.HasPrefix(flag, "-p") && i+2 < len(s) && !isSpace(s[i+2]) {
		return sc.value(i+2, " \t")
	}
	if sc.command && strings.HasPrefix(flag, "-e") && isUpperName(flag[2:]) && at(s, j) == '=' {
		return sc.variable(flag[2:], i, j+1)
	}

	// What separates a flag from its value: =, spaces, a continued line, or the ", " of a list.
	v := j + 1
	if at(s, j) != '=' {
		v = j
		if n := quoteLen(s, j); n > 0 && at(s, j+n) == ',' {
			v = j + n + 1
		}
		v = skip(s, v, isBlank)
		for at(s, v) == '\\' && isBreak(at(s, v+1)) || sc.command && isBreak(at(s, v)) {
			v = skip(s, v+1, isSpace)
		}
	}
	switch {
	case v == j:
	case takesVariable(flag):
		sc.variableAt = v + quoteLen(s, v)
	case !takesSecret(sc.tool, flag), flag == "-p" && isPortMapping(s, v):
	case s[j] == '=' && isQuote(at(s, i-1)):
		return sc.value(v, s[i-1:i])
	case s[j] == '=', at(s, v) != '-' && (sc.command || !isProse(s, v, false)):
		return sc.value(v, " \t")
	}
	return 0
}

func isPortMapping(s string, v int) bool {
	end := skip(s, v, func(c byte) bool { return isDigit(c) || c == '.' || c == ':' })
	return strings.Contains(s[v:end], ":") && (end == len(s) || isSpace(s[end]) || s[end] == '/')
}

// variable hides the value, at v, of the -e NAME=VALUE that starts at i.
func (sc *scanner) variable(name string, i, v int) int {
	if slices.Contains(harmlessByDefault, name) || !sc.command && !isUpperName(name) && !secretName(name) {
		return 0
	}
	stop := " \t"
	if isQuote(at(sc.s, i-1)) {
		stop = sc.s[i-1 : i]
	}
	return sc.hide(valueAt(sc.s, v, stop))
}
