package mcpapi

import (
	"context"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
)

const schemaURI = "rarcane://schema/mcp-tool"

// A tool is a view of the catalog: one class of it, or with class zero all.
type tool struct {
	name, intro string
	class       catalog.Class
}

const (
	readAdvice  = "Start with diagnose to learn what is broken. Lists take params.limit, offset, query and sort; reads take fields or full. Secrets are masked."
	writeAdvice = "Writes take params.dryRun for a preview. A long one returns a job: call job.wait. Change a stack with project.apply, which checks it and rolls back."
	starAdvice  = "* needs params.confirm=true, after the user agrees."
	helpAdvice  = "help with a domain as subaction and an operation as id shows its params."
)

func (a *adapter) offered() []tool {
	if !a.split {
		return []tool{{name: "arcane", intro: "Manage Docker hosts through Arcane. " + readAdvice + " " + writeAdvice + " " + starAdvice + " " + helpAdvice}}
	}
	return []tool{
		{"arcane_read", "Inspect Docker hosts through Arcane. " + readAdvice + " " + helpAdvice, catalog.Read},
		{"arcane_write", "Create, start and edit things on Docker hosts. params.dryRun previews.", catalog.Write},
		{"arcane_destroy", "Stop, replace and remove things on Docker hosts, and make any write that needs confirmation. params.dryRun previews. " + starAdvice, catalog.Destroy},
	}
}

// describe returns the tool as one who may use ops sees it, or nil if they can use none of it.
func (t tool) describe(ops []*catalog.Operation) *mcp.Tool {
	var own []*catalog.Operation
	var actions []string
	strongest := catalog.Read
	for _, op := range ops {
		if t.class == 0 || op.Class == t.class {
			own = append(own, op)
		}
		// A write with a destructive param goes through arcane_destroy too.
		if t.class == 0 || op.Class == t.class || t.class == catalog.Destroy && op.Class == catalog.Write {
			actions, strongest = append(actions, op.Action()), max(strongest, op.Class)
		}
	}
	if actions == nil {
		return nil
	}
	readOnly := strongest == catalog.Read
	return &mcp.Tool{
		Name:        t.name,
		Description: t.intro + "\nActions and subactions:\n" + strings.Join(catalog.Index(own), "\n"),
		InputSchema: inputSchema(slices.Compact(actions)),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly, IdempotentHint: readOnly, DestructiveHint: new(!readOnly && t.class != catalog.Write)},
	}
}

type property struct {
	Type        string   `json:"type"`
	Description string   `json:"description,omitempty"`
	Enum        []string `json:"enum,omitempty"`
}

type schema struct {
	Type       string `json:"type"`
	Properties struct {
		Action    property `json:"action"`
		Subaction property `json:"subaction"`
		EnvID     property `json:"envId"`
		ID        property `json:"id"`
		Params    property `json:"params"`
	} `json:"properties"`
	Required []string `json:"required"`
}

// inputSchema is flat, with one type a property, which every model API accepts.
func inputSchema(actions []string) *schema {
	s := &schema{Type: "object", Required: []string{"action"}}
	p := &s.Properties
	p.Action = property{Type: "string", Enum: actions}
	p.Subaction = property{Type: "string"}
	p.EnvID = property{Type: "string", Description: `Environment: "default" (Arcane's own host), a name, or "all" for lists`}
	p.ID = property{Type: "string", Description: "Name or id of the target"}
	p.Params = property{Type: "object", Description: "The operation's params"}
	return s
}

// withinReach returns the operations that a caller may use, or could after
// stepping up. A client keeps its list across that, so a tool shown as read-only
// would go on being approved unasked once it can write.
func withinReach(engine *policy.Engine, who auth.Principal) []*catalog.Operation {
	who.Scopes |= who.Grantable
	return engine.Operations(who)
}

// listingForCaller answers tools/list with what this caller may use.
func (a *adapter) listingForCaller(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			ops := withinReach(a.engine, a.caller(req))
			list.Tools = []*mcp.Tool{}
			for _, tool := range a.offered() {
				if described := tool.describe(ops); described != nil {
					list.Tools = append(list.Tools, described)
				}
			}
		}
		return result, err
	}
}

func (a *adapter) readSchema(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	var actions []string
	for _, op := range withinReach(a.engine, a.caller(req)) {
		actions = append(actions, op.Action())
	}
	text := arcane.Encode(inputSchema(slices.Compact(actions)))
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: schemaURI, MIMEType: "application/json", Text: string(text)}}}, nil
}
