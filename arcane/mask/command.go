package mask

import (
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/mask/internal/looks"
)

// shortFlags lists the flags under which a program takes a password, though their
// names do not say so. MySQL's clients take it only joined to -p.
func shortFlags(tool string) []string {
	switch tool {
	case "redis-cli", "valkey-cli", "keydb-cli":
		return []string{"-a"}
	case "curl":
		return []string{"-u", "--user"}
	case "sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore", "cypher-shell":
		return []string{"-p"}
	case "mosquitto_pub", "mosquitto_sub", "sqlcmd": //nolint:misspell // The broker is spelled so.
		return []string{"-P"}
	}
	return nil
}

// toolOf is the program in charge once word has been read.
func toolOf(current, word string) string {
	switch {
	case strings.HasPrefix(word, "mysql"), strings.HasPrefix(word, "mariadb"):
		return "mysql"
	case shortFlags(word) != nil:
		return word
	}
	return current
}

// findTool reads the words up to the flag at end. Most text has no flag, and so never pays for this.
func (sc *scanner) findTool(end int) {
	for i := sc.toolFrom; i < end; i++ {
		j := skip(sc.s, i, isNameByte)
		if sc.tool = toolOf(sc.tool, sc.s[i:j]); !sc.command && at(sc.s, j) == '\n' && at(sc.s, j-1) != '\\' {
			sc.tool = ""
		}
		i = j
	}
	sc.toolFrom = end
}

// takesSecret reports whether the argument after flag is a secret.
func takesSecret(tool, flag string) bool {
	return at(flag, 0) == '-' && isName(flag) && (flag == "--key" || secretName(flag) || slices.Contains(shortFlags(tool), flag))
}

// takesVariable reports whether the argument after flag is NAME=VALUE.
func takesVariable(flag string) bool { return flag == "-e" || flag == "--env" || flag == "--build-arg" }

// flag hides the value of the flag s[i:j].
func (sc *scanner) flag(i, j int) int {
	s, flag := sc.s, sc.s[i:j]
	sc.findTool(i)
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
	if !sc.command && !isUpperName(name) && !secretName(name) {
		return 0
	}
	stop := " \t"
	if isQuote(at(sc.s, i-1)) {
		stop = sc.s[i-1 : i]
	}
	start, end := valueAt(sc.s, v, stop)
	if parts, readable := looks.Readable(name, sc.s[start:end]); readable && len(parts) == 0 || slices.Contains(harmlessByDefault, name) {
		return 0
	}
	return sc.hide(start, end)
}
