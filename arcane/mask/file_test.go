package mask

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rarcane-go/rarcane/arcane/compose"
)

var composeFiles = []string{
	`# Shop. Note: keep it small.
x-pw: &pw ‹'›«anchored»‹'›
x-base: &base
  lower: ‹'›«merged»‹'›
x-unused: {API: ‹'›«upper»‹'›, icon: shop.png}
services:
  env:
    image: nginx:${TAG:-latest}
    command: serve --port 80 --password «flag» --key ${API_KEY:-«default»}
    build: {context: ., args: [V=«v»]}
    labels: {tier: app, "a.token": "«label»"}
    healthcheck:
      test: [CMD, check, ‹'›«long-Secret-1»‹'›, --token, ‹'›«split»‹'›]
    environment:
      <<: *base
      A: *pw
      PASSWORD: ‹'›«long-Secret-1»‹'› # why
      TZ: Europe/Berlin
      ÜBER_größe: "«ü \" x»"
      QUOTED: '«it''s»'
      NUMBER: !!str ‹'›«0123»‹'›
      ON: true
      NOTHING:
      NULL_: null
      REF: ${REF}
      BARE: $REF
      NEEDED: ${X:?set it}
      DEFAULT: ${X:-«a»${Y:-«b»}}
      MIXED: "postgres://u:${PW}@db"
      AROUND: "«a-»${PW}«-b»"
      JOINED: ${A}:${B}
      ESCAPED: ‹'›«$${NOT_A_REF}»‹'›
      HASH: ‹'›«$2y$10$abc»‹'›
      FOLDED: ‹'›«one
        two»‹'›
      BLOCK: ‹'›«|+ # header
        one
        # two»‹'›

      # OLD: «commented»
      # lower: «commented»
    # Image: nginx
  b:
    environment:
      - A=«x y» #B=«old»
      - "C=«z»"
      - PASSED_ON
      # - "D=«old»"
      # - TZ=UTC
    entrypoint: |
      set -e # not a comment
      export DB_PASSWORD=«script»
      run
#  c:
#    environment:
#      dsn2: «old»
#      KEY: «|
#        wrapped»
#    command: redis-cli -a «old»
#    image: redis
configs:
  app:
    content: >
      «anything»
secrets:
  db_password: {file: ./pw.txt}
  api: {environment: API_KEY}
---
services: {c: {environment: {A: ‹'›«second»‹'›}}}
`,
	"\uFEFFservices:\r\n  a:\r\n    environment: {É: ‹'›«é»‹'›, B: '«b»'} # C=«c»\r\n    image: x\r\n",
	"services:\n  a:\n    environment:\n      A: ‹'›«c»‹'›\n      A: ‹'›«b»‹'›\n",
	"services:\n  a:\n    environment:\n      - A=«b»: ‹'›«c»‹'›\n",
	"services: [oops\n  PASSWORD: «x»\n", "«just text»", "«a: &a [*a]»", "«\xff\xfea\x00»", "", "# only a remark\n",
}

var dotEnvFiles = []string{
	"\uFEFF# Note: see https://example.com\r\nexport A = «x y» # why\r\nB: «yaml»\r\nTZ=UTC\r\n\r\nOFF=false\r\nEMPTY=\r\nPASSED_ON\r\n",
	"A=\"«one\n# two \\\" x»\" B='«${literal}»'\nC=${A}\nD=\"${X:-«d»}\"\nE=«pa$word#1»\nA=«again»",
	"#PASSWORD=«old»\n# export B=\"«one\n# two»\"\n# TZ=UTC\n# it was token=«x» once\n",
	"A=«a»\n«B=\"unterminated\nC=next»\n", "KEY=«QUJD»\n«abcDEF»\n«Zx81kQp07LmA92bc==»\nTZ=UTC\n", "PATH=http://u:«p»@h\n",
}

func TestCompose(t *testing.T) { expect(t, New(nil).Compose, composeFiles...) }
func TestDotEnv(t *testing.T)  { expect(t, New(nil).DotEnv, dotEnvFiles...) }

func TestAliasBombFailsClosed(t *testing.T) {
	var text strings.Builder
	text.WriteString("a0: &a0 [x, x]\n")
	for c := byte('0'); c < '9'; c++ {
		text.WriteString("a" + string(c+1) + ": &a" + string(c+1) + " [" + strings.Repeat("*a"+string(c)+", ", 9) + "]\n")
	}
	expect(t, New(nil).Compose, "«"+text.String()+"»")
}

func TestDiffOfMaskedTextStaysReadable(t *testing.T) {
	for _, file := range []string{composeFiles[0], dotEnvFiles[0], dotEnvFiles[1]} {
		_, masked := both(file)
		expect(t, New(nil).Text, compose.Diff("file", "", masked), compose.Diff("file", masked, ""))
	}
}

const shop = `x-db: &pw s-anchor
services:
  web:
    command: serve --db postgres://u:s-url@db/shop --password s-flag --port 80
    healthcheck: {test: [CMD, check, --token, s-split]}
    environment:
      # OLD=s-comment
      A: "s-a" # why
      B: *pw
      C: ${X:-s-default}
      TZ: UTC
      PEM: |
        s-one
        s-two
  db:
    command: init s-Repeated-1
    environment:
      - A=s-list
      - PASSWORD=s-Repeated-1
`

// edit replaces text in a masked file; § is the placeholder.
func edit(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		old := strings.ReplaceAll(pairs[i], "§", Placeholder)
		if !strings.Contains(text, old) {
			t.Fatalf("no %q in\n%s", old, text)
		}
		text = strings.Replace(text, old, strings.ReplaceAll(pairs[i+1], "§", Placeholder), 1)
	}
	return text
}

func TestRestoreCompose(t *testing.T) {
	m := New(nil)
	for name, c := range map[string]struct{ edits, want []string }{
		"a readable value":   {edits: []string{"TZ: UTC", "TZ: Asia/Tokyo"}},
		"a new secret":       {edits: []string{"TZ: UTC", "TZ: UTC\n      NEW: s-new"}},
		"around a flag":      {edits: []string{"--port 80", "--port 81 --secret s-new"}},
		"a URL's path":       {edits: []string{"@db/shop", "@db/other"}},
		"one more argument":  {edits: []string{"check,", "check, -v,"}},
		"one more comment":   {edits: []string{"      # OLD", "      # Remark.\n      # OLD"}},
		"an alias, hidden":   {edits: []string{"B: *pw", "B: *pw\n      D: *pw"}},
		"quotes left off":    {[]string{`A: "§"`, "A: §", "UTC", "CET"}, []string{"UTC", "CET"}},
		"a value replaced":   {[]string{`A: "§"`, "A: new"}, []string{`A: "s-a"`, "A: new"}},
		"list to map":        {[]string{"- A=§", "A: §", "- PASSWORD=§", "PASSWORD: §"}, []string{"- A=s-list", "A: 's-list'", "- PASSWORD=s-Repeated-1", "PASSWORD: 's-Repeated-1'"}},
		"a remark on blocks": {[]string{"PEM: '§'", "PEM: '§' # key"}, []string{"|\n        s-one\n        s-two", `"s-one\ns-two\n" # key`}},
	} {
		if c.want == nil {
			c.want = c.edits
		}
		got, err := m.RestoreCompose(edit(t, m.Compose(shop), c.edits...), shop)
		if diff := cmp.Diff(edit(t, shop, c.want...), got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestRestoreComposeRefuses(t *testing.T) {
	m := New(nil)
	for _, c := range []struct{ old, new, want string }{
		{`A: "§"`, `Z: "§"`, "services.web.environment.Z (line 8): no value was hidden"},
		{"TZ: UTC", "TZ: §", "environment.TZ (line 11): no value was hidden"},
		{"      - A=§\n", "  other:\n    environment:\n      - A=§\n", "services.other."},
		{"- A=§", "- A=§\n      - A=§", "services.db.environment.A (line 16): no value"},
		{`A: "§"`, `A: "§x"`, "environment.A (line 8): the text around"},
		{`A: "§"`, `A: "**REDACTED**"`, "holds a placeholder"},
		{`A: "§"`, `Z: "\x2a**REDACTED**\x2a"`, "no value was hidden"},
		{"${X:-§}", "${X:?§}", "environment.C (line 10): the text around"},
		{"@db/", "@evil/", "web.command (line 4): the text around"},
		{"@db/", "@db/x@evil/", "web.command (line 4): the edit would make"},
		{"--password §", "--name §", "the text around"},
		{"--password §", "--password §x", "the edit would make"},
		{"--password §", "--password § --password §", "the text around"},
		{"--token", "--name", "healthcheck.test (line 5): no value"},
		{"# OLD=§", "# TZ=§", "a comment (line 7)"},
		{"TZ: UTC", "TZ: *pw", "x-db (line 1): the edit would make"},
		{"  db:\n", "  db:\n    hostname: *pw\n", "x-db (line 1): the edit would make"},
		{"      B: *pw\n", "", "x-db (line 1): the edit would make"},
		{"PASSWORD=§", "PASSWORD=s-other", "services.db.command (line 14): the edit would make"},
		{"TZ: UTC", "§: UTC", "no value was hidden"},
		{"TZ: UTC", "TZ: UTC\n  \tx", "is not valid YAML"},
	} {
		got, err := m.RestoreCompose(edit(t, m.Compose(shop), c.old, c.new), shop)
		if err == nil || got != "" || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s-") {
			t.Errorf("%q: got %v, want %q", c.new, err, c.want)
		}
	}
	if _, err := m.RestoreCompose(m.Compose(shop), ""); err == nil {
		t.Error("a new project kept its placeholders")
	}
}

func TestRestoreDotEnv(t *testing.T) {
	const original = "A='s-1'\nB=s-2 # why\nB=s-3\nTZ=UTC\n"
	m := New(nil)
	for _, c := range []struct{ edited, want, err string }{
		{edited: "TZ=CET\nB=§\nB=§\nexport A=§", want: "TZ=CET\nB=s-2\nB=s-3\nexport A='s-1'"},
		{edited: "B=new\nB=§\n", want: "B=new\nB=s-3\n"},
		{edited: "B=§\n", err: "B (line 1): it is repeated"},
		{edited: "TZ=§\n", err: "TZ (line 1): no value"},
		{edited: "TZ=\"\nA=§\n\"", err: "TZ (line 2): no value"},
		{edited: "\nTZ=\"\nA=§\n", err: "line 2: it is not KEY=VALUE"},
		{edited: "B=\"§\"TZ=x\nB=§", err: "the edit would make"},
		{edited: "# A=§\n", err: "a comment (line 1)"},
		{edited: "§", err: "no value was hidden"},
	} {
		got, err := m.RestoreDotEnv(strings.ReplaceAll(c.edited, "§", Placeholder), original)
		if got != c.want || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%q: got %q, %v; want %q, %q", c.edited, got, err, c.want, c.err)
		}
	}
}

func TestDotEnvSecretsRepeatedInCompose(t *testing.T) {
	const original = "services:\n  a:\n    command: run s-Shared-1\n"
	m := New(nil).WithDotEnv("DB_PASSWORD=s-Shared-1")
	got, err := m.RestoreCompose(edit(t, m.Compose(original), "run §", "run § -v"), original)
	if want := edit(t, original, "-1", "-1 -v"); got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestChanges(t *testing.T) {
	m := New(nil)
	got := m.ComposeChanges(shop, edit(t, shop,
		`"s-a"`, "new", "s-flag", "other", "      # OLD=s-comment\n", "", "- A=s-list", "- A=${A}", "UTC", "CET", "${X:-s-default}", "${Y:-s-default}"))
	want := Changes{
		Dropped: []string{"a comment OLD", "services.db.environment.A"},
		Changed: []string{"services.web.command", "services.web.environment.A"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	got = m.DotEnvChanges("A=a\nB=b\nC=c\nD=d\nE=e\nF=f\nF=g\nTZ=UTC", "A='a'\nB=x\nD=\nE=true\nF=g\nF=f\nNEW=a")
	if diff := cmp.Diff(Changes{Dropped: []string{"C", "D"}, Changed: []string{"B", "E", "F"}}, got); diff != "" {
		t.Error(diff)
	}
	if got = m.ComposeChanges("just text", shop); len(got.Dropped) != 1 {
		t.Errorf("replacing an unreadable file: %v", got)
	}
}
