package mcpapi_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
	"github.com/rarcane-go/rarcane/policy/policytest"
	"github.com/rarcane-go/rarcane/server"
	"github.com/rarcane-go/rarcane/server/mcpapi/mcptest"
)

func TestParamsDeclaresTheSharedKeysAndAllowsOthers(t *testing.T) {
	d := mcptest.Start(t, mcptest.Options{})
	c := d.Connect(t, d.Token("ci", auth.Write), mcptest.Bare, "")
	params := listTools(c)[0].Get("inputSchema.properties.params")
	declared := params.Get("properties").Map()
	if !params.Get("additionalProperties").Bool() || !declared["dryRun"].Exists() || !declared["limit"].Exists() || params.Get("properties.fields.items.type").Str != "string" {
		t.Fatalf("params is %s", params.Raw)
	}
	for _, op := range catalog.All() {
		for _, own := range op.Params {
			if shared, ok := declared[own.Name]; ok && shared.Get("type").Str != own.Type {
				t.Errorf("%s takes %s as %s, and the schema says %s", op.Name, own.Name, own.Type, shared.Raw)
			}
		}
	}
	// Some models fill in every key that is declared.
	const blanks = `{"confirm":false,"dryRun":false,"fields":[],"full":false,"limit":null,"offset":0,"query":"","sort":""}`
	c.Do("container.get svc-01 "+blanks).Want(t, "ok")
	c.Do("container.start svc-04 "+blanks).Want(t, "done")
	c.Do(`container.get svc-01 {"dryRun":true}`).Want(t, "invalid_params")
}

func TestTheSchemaSaysWhenEnvIDIsNeeded(t *testing.T) {
	describe := func(shape func(*server.Config)) string {
		d := mcptest.Start(t, mcptest.Options{Server: shape})
		return listTools(d.Connect(t, d.Token("ci", auth.Write), mcptest.Bare, ""))[0].Get("inputSchema.properties.envId.description").Str
	}
	_, exempt, _ := strings.Cut(describe(nil), "Required except for ")
	if actions := strings.Split(exempt, ", "); !slices.Contains(actions, "diagnose") || slices.Contains(actions, "container") {
		t.Errorf("envId is not needed for %q", exempt)
	}
	if text := describe(func(c *server.Config) { c.MCP.DefaultEnv = "nas" }); !strings.HasSuffix(text, "If left out: nas") {
		t.Errorf("with a default: %s", text)
	}
}

func TestWhoeverCannotWriteSeesAReadOnlyTool(t *testing.T) {
	for name, c := range map[string]struct {
		scopes auth.Scopes
		opts   policytest.Options
	}{
		"by scope":   {auth.Read, policytest.Options{}},
		"by rule":    {auth.Write, policytest.Options{Rules: "[callers.'token:ci']\nallow = ['*.list', 'diagnose']"}},
		"by setting": {auth.Write, policytest.Options{Engine: func(c *policy.Config) { c.ReadOnly = true }}},
	} {
		d := mcptest.Start(t, mcptest.Options{Options: c.opts})
		tool := listTools(d.Connect(t, d.Token("ci", c.scopes), mcptest.Bare, ""))[0]
		if !tool.Get("annotations.readOnlyHint").Bool() || tool.Get("annotations.destructiveHint").Bool() || strings.Contains(tool.Raw, "confirm") {
			t.Errorf("%s: %s", name, tool.Raw)
		}
	}
}

func TestTheURLChoosesTheTools(t *testing.T) {
	for _, shape := range []func(*server.Config){nil, split} {
		d := mcptest.Start(t, mcptest.Options{Server: shape})
		token := d.Token("ci", auth.Write)
		for _, protocol := range []mcptest.Protocol{mcptest.Bare, mcptest.Legacy, mcptest.Modern} {
			for query, want := range map[string]string{"?tools=split": "arcane_read arcane_write arcane_destroy", "?tools=single": "arcane"} {
				c := d.Connect(t, token, protocol, mcptest.CannotAsk)
				c.Query = query
				names := texts(c.Handshake().Request("tools/list", "").Get("result.tools.#.name"))
				if strings.Join(names, " ") != want {
					t.Fatalf("%s with %s: %v", protocol, query, names)
				}
				c.Tool = names[0]
				c.Do("container.get svc-01").Want(t, "ok")
			}
		}
		if got := d.Fetch(token, "POST /mcp?tools=spilt", callLine(1, "help")); got.Status != http.StatusBadRequest || !strings.Contains(got.Body, "single or split") {
			t.Errorf("a misspelt choice: %d %s", got.Status, got.Body)
		}
	}
}
