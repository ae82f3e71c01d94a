package mask

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func pick(t *rapid.T, options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }

// planted is a secret with CANARY at both ends and anything between.
func planted(t *rapid.T) string {
	return "CANARY" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", "7", " ", "é", "🔑", "#", " #", ": ", "=", "'", `"`, `\`, "$$", "$x", "{", "}", "[", ",", "*", "&", "\n", "\n  ", "\t", "@", "\u2028",
	}), 0, 5).Draw(t, ""), "") + "CANARY"
}

// saved writes a file as some editor would.
func saved(t *rapid.T, text string) string {
	return pick(t, "", "\uFEFF") + strings.ReplaceAll(text, "\n", pick(t, "\n", "\r\n"))
}

// genCompose leaves the writing of YAML to the library, in every style that it has.
func genCompose(t *rapid.T) string {
	styles := []yaml.Style{0, yaml.SingleQuotedStyle, yaml.DoubleQuotedStyle, yaml.LiteralStyle, yaml.FoldedStyle}
	word := func(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }
	text := func(s string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s, Style: rapid.SampledFrom(styles).Draw(t, "")}
	}
	collection := func(kind yaml.Kind, content ...*yaml.Node) *yaml.Node {
		return &yaml.Node{Kind: kind, Content: content, Style: rapid.SampledFrom([]yaml.Style{0, 0, 0, yaml.FlowStyle}).Draw(t, "")}
	}
	value := func() string {
		return pick(t, planted(t), planted(t), "${REF}", "${REF:-CANARY}", "CANARY${REF}CANARY", "true")
	}
	shared := collection(yaml.MappingNode, word("shared"), text(planted(t)))
	shared.Anchor = "shared"

	services := &yaml.Node{Kind: yaml.MappingNode}
	for i := range rapid.IntRange(1, 3).Draw(t, "services") {
		env := collection(yaml.MappingNode, word("<<"), &yaml.Node{Kind: yaml.AliasNode, Value: "shared", Alias: shared})
		if i > 0 && rapid.Bool().Draw(t, "list") {
			env = collection(yaml.SequenceNode)
		}
		for range rapid.IntRange(0, 4).Draw(t, "variables") {
			if key := pick(t, "A", "B", "lower", "größe", "DB_PASSWORD"); env.Kind == yaml.MappingNode {
				env.Content = append(env.Content, word(key), text(value()))
			} else {
				env.Content = append(env.Content, text(key+"="+value()))
			}
		}
		command := text("run --password CANARY\n --db postgres://u:CANARY@db/x" + pick(t, "", " -v", "\n"))
		if rapid.Bool().Draw(t, "split") {
			command = collection(yaml.SequenceNode, word("run"), text("--token"), text(planted(t)), text("--password="+planted(t)))
		}
		name := word(fmt.Sprint("s", i))
		name.HeadComment = pick(t, "", "# Remark", "# OLD=CANARY x\n# - B=CANARY")
		services.Content = append(services.Content, name, collection(yaml.MappingNode,
			word("environment"), env, word("command"), command, word("labels"), collection(yaml.MappingNode, word("a.secret"), text(planted(t)))))
	}
	out, err := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{
		word("name"), word("MARK"), word("x-shared"), shared, word("services"), services,
	}})
	if err != nil || yaml.Unmarshal(out, new(yaml.Node)) != nil {
		t.Skip("the library cannot read back what it wrote")
	}
	return saved(t, string(out))
}

func genDotEnv(t *rapid.T) string {
	var text strings.Builder
	text.WriteString("TZ=MARK\n")
	for range rapid.IntRange(0, 6).Draw(t, "lines") {
		secret := planted(t)
		bare := strings.NewReplacer("\n", "", "#", "x#").Replace(secret)
		quoted := func(q string) string { return q + strings.NewReplacer(`\`, `\\`, q, `\`+q).Replace(secret) + q }
		assign := pick(t, "", "export ", "  ") + pick(t, "A", "B", "lower", "DB_PASSWORD") + pick(t, "=", " = ", ": ")
		text.WriteString(pick(t,
			assign+pick(t, bare, quoted(`"`), quoted("'"), "${REF:-CANARY}", "true")+pick(t, "", " # why", "  "),
			"# "+assign+bare, "# Remark", "", "PASSED_ON") + "\n")
	}
	return saved(t, text.String()+pick(t, "", "LAST=CANARY", "BAD=\"CANARY\nB=CANARY"))
}

type format struct {
	mask    func(string) string
	restore func(edited, original string) (string, error)
	changes func(before, after string) Changes
}

var (
	masker      = New(nil, "our-own-api-key")
	composeText = format{masker.Compose, masker.RestoreCompose, masker.ComposeChanges}
	dotEnvText  = format{masker.DotEnv, masker.RestoreDotEnv, masker.DotEnvChanges}
)

func (f format) roundTrips(t rapid.TB, text string) string {
	masked := f.mask(text)
	if again := f.mask(masked); again != masked {
		t.Fatalf("%q masked once: %q\ntwice: %q", text, masked, again)
	}
	if got, err := f.restore(masked, text); got != text || err != nil {
		t.Fatalf("%q came back as %q, %v", text, got, err)
	}
	return masked
}

// survivesAnEdit changes the one readable MARK, so that each value has to be found again.
func (f format) survivesAnEdit(t *rapid.T, text string) {
	masked := f.roundTrips(t, text)
	if strings.Contains(masked, "CANARY") || !strings.Contains(masked, "MARK") {
		t.Fatalf("%s\nwas masked as\n%s", text, masked)
	}
	want := strings.Replace(text, "MARK", "edited", 1)
	if got, err := f.restore(strings.Replace(masked, "MARK", "edited", 1), text); got != want || err != nil {
		t.Fatalf("%s\ncame back as\n%s\n%v", text, got, err)
	}
	if c := f.changes(text, want); len(c.Dropped)+len(c.Changed) > 0 {
		t.Fatalf("%s: %v", text, c)
	}
}

// revealsNothing restores whatever edited is. If that is accepted, no secret may show.
func (f format) revealsNothing(t rapid.TB, edited, original string) {
	restored, err := f.restore(edited, original)
	if shown := fmt.Sprint(f.mask(restored), err); strings.Contains(shown, "CANARY") || strings.Contains(restored, Placeholder) {
		t.Fatalf("%s\nwas restored, and shows as\n%s", edited, shown)
	}
}

func scrambled(t *rapid.T, text string) string {
	for range rapid.IntRange(1, 3).Draw(t, "edits") {
		from := rapid.IntRange(0, len(text)).Draw(t, "")
		to := min(len(text), from+rapid.IntRange(0, 12).Draw(t, ""))
		text = text[:from] + pick(t, "", "TZ", " ", "\n", "#", `"`, "'", "x", "TZ=", "*shared", Placeholder, text[from:to]+text[from:to]) + text[to:]
	}
	return text
}

func TestGeneratedFiles(t *testing.T) {
	for name, c := range map[string]struct {
		format
		gen func(*rapid.T) string
	}{"compose": {composeText, genCompose}, "dotenv": {dotEnvText, genDotEnv}} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			text := c.gen(t)
			c.survivesAnEdit(t, text)
			for range 5 {
				c.revealsNothing(t, scrambled(t, c.mask(text)), text)
			}
			c.roundTrips(t, scrambled(t, text))
			c.roundTrips(t, string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		}))
	}
}

func fuzzFormat(f *testing.F, format format, files []string) {
	for _, file := range files {
		plain, _ := both(file)
		f.Add(plain)
	}
	f.Fuzz(func(t *testing.T, text string) { format.roundTrips(t, text) })
}

func FuzzCompose(f *testing.F) { fuzzFormat(f, composeText, composeFiles) }
func FuzzDotEnv(f *testing.F)  { fuzzFormat(f, dotEnvText, dotEnvFiles) }

func FuzzRestore(f *testing.F) {
	original := strings.ReplaceAll(shop, "s-", "CANARY-")
	f.Add(masker.Compose(original))
	f.Fuzz(func(t *testing.T, edited string) {
		if !strings.Contains(edited, "CANARY") {
			composeText.revealsNothing(t, edited, original)
		}
	})
}
