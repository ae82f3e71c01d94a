package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/settings.md")

func TestDocsListEverySetting(t *testing.T) {
	const page = "../../../docs/settings.md"
	const marker = "<!-- The rest is generated: go test ./cmd/internal/config -update -->\n"
	current, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(current), marker)
	var want strings.Builder
	want.WriteString(prose + marker)
	for _, section := range table(&Settings{}) {
		fmt.Fprintf(&want, "\n## %s\n\n| Variable | `config.toml` | Default | Meaning |\n|---|---|---|---|\n", section.title)
		for _, s := range section.settings {
			variable, key, fallback := "`"+s.variable+"`", "`"+s.key+"`", ""
			if s.value.secret {
				variable, key = "`"+s.variable+fileSuffix+"`, "+variable, "`"+s.key+"_file`, "+key
			}
			if s.fallback != "" {
				fallback = "`" + s.fallback + "`"
			}
			fmt.Fprintf(&want, "| %s | %s | %s | %s |\n", variable, key, fallback, s.doc)
		}
	}
	if *update {
		if err := os.WriteFile(page, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want.String(), string(current)); diff != "" {
		t.Errorf("docs/settings.md is stale; run this test with -update:\n%s", diff)
	}
}
