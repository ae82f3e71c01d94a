package shell_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/shell"
)

func TestScripts(t *testing.T) {
	for _, c := range []struct {
		script, output string
		status         int
	}{
		{`echo "a; $WHO" '$WHO' ${WHO}s; exit 3; echo never`, "a; me $WHO mes\n", 3},
		{`false && echo no || echo yes`, "yes\n", 0},
		{`for n in $(seq 2 3); do echo "line $n"; done`, "line 2\nline 3\n", 0},
		{`while :; do echo tick; sleep 4; done`, "tick\ntick\ntick\n", -1},
		{`while true; do :; done`, "", -1},
		{`echo a >/f; echo b >> /f; cat /f; rm /f; cat /f 2>/dev/null`, "a\nb\n", 1},
		{`if [ "$WHO" = you ]; then exit 1; else X=1; echo $X; fi`, "1\n", 0},
		{`printf '\033[31m%s\n' red; exec sleep 9; echo never`, "\x1b[31mred\n", 0},
		{`sleep 11; exit 1`, "", -1},
		{`nope`, "sh: nope: not found\n", 127},
		{`seq 3 | cat`, "sh: syntax error: the simulated shell did not expect \"|\"\n", 2},
		{`while :; do`, "sh: syntax error: the simulated shell did not expect \"\"\n", 2},
	} {
		output, status := shell.Run([]string{"sh", "-c", c.script}, []string{"WHO=me"}, docker.Scratch(), time.Time{}, 10*time.Second)
		if output != c.output || status != c.status {
			t.Errorf("%s\n got %q, %d\nwant %q, %d", c.script, output, status, c.output, c.status)
		}
	}
}

func TestToolboxHasOnlyTheCommandsOfTheToolsImage(t *testing.T) {
	for _, c := range []struct {
		script, output string
		status         int
	}{
		{`mkdir -p /a/e /b; printf %s "$1" >/a/.f; tar -cf - -C /a . | tar -xf - -C /b; stat -c '%n %s' /b/.[!.]*; test -d /b/e`, "/b/.f 3\n", 0},
		{`printf x >/t; tar -tzf /t`, "tar: invalid magic\n", 1},
		{`chown 1:1 /`, "sh: chown: not found\n", 127},
		{`echo hello`, "sh: echo: not found\n", 2},
		{`[ -d / ]`, "sh: [: not found\n", 2},
		{`find / -type f`, "find: unrecognized: -type\n", 1},
		{`test -e /etc/passwd`, "", 1},
	} {
		x, _ := shell.StartInToolbox([]string{"sh", "-c", c.script, "sh", "a b"}, nil, docker.Scratch(), time.Time{})
		lines, _ := x.CatchUp(time.Time{})
		var output strings.Builder
		for _, line := range lines {
			output.WriteString(line.Text + "\n")
		}
		if output.String() != c.output || x.Status != c.status {
			t.Errorf("%s\n got %q, %d\nwant %q, %d", c.script, output.String(), x.Status, c.output, c.status)
		}
	}
}
