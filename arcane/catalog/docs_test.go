package catalog

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

func TestDocsListEveryOperation(t *testing.T) {
	const page, marker = "../../docs/reference.md", "<!-- The rest is generated: make docs -->\n"
	current, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(current), marker)
	want := prose + marker + referenceTables()
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(current)); diff != "" {
		t.Errorf("docs/reference.md is stale; run make docs:\n%s", diff)
	}
}

func referenceTables() string {
	var out strings.Builder
	out.WriteString("\n## Params that many operations share\n\n| Of | Params |\n|---|---|\n")
	fmt.Fprintf(&out, "| lists | %s |\n| reads and lists | %s |\n| writes | %s |\n", usages(op.PagingParams()), usages(op.ReadParams()), usages(op.WriteParams()))
	action := ""
	for _, op := range All() {
		if op.Action() != action {
			action = op.Action()
			fmt.Fprintf(&out, "\n## %s\n\n| Operation | Class | Takes | What it does | Params |\n|---|---|---|---|---|\n", action)
		}
		var takes []string
		for _, argument := range []struct {
			name string
			need Need
		}{{"envId", op.Env}, {"id", op.ID}} {
			takes = append(takes, [...]string{Optional: "[" + argument.name + "]", Required: argument.name}[argument.need])
		}
		summary := op.Summary
		if op.Columns != nil {
			summary += " Rows: " + strings.Join(op.Columns, ", ") + "."
		}
		fmt.Fprintf(&out, "| `%s` | %s | %s | %s | %s |\n", op.Name, op.Class, strings.Join(slices.DeleteFunc(takes, func(s string) bool { return s == "" }), ", "), summary, usages(op.Params))
	}
	return out.String()
}

func usages(params []Param) string {
	var lines []string
	for _, p := range params {
		shape, doc, _ := strings.Cut(strings.ReplaceAll(p.Usage(), "|", `\|`), " - ")
		lines = append(lines, fmt.Sprintf("`%s` (%s) %s", p.Name, shape, doc))
	}
	return strings.Join(lines, "<br>")
}
