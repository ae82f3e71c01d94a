package catalog

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
)

func init() {
	register(read(Operation{
		Name: "help", Local: true, ID: Optional, Kind: "operation",
		Summary: "List the operations; with a domain as subaction, describe them; with id too, show one's params and an example.",
		Example: Example{ID: "project.update"},
	}, help))
}

// ExampleCall returns the arguments of a call that works.
func (op *Operation) ExampleCall() jsontext.Value {
	call := struct {
		Action    string         `json:"action"`
		Subaction string         `json:"subaction,omitempty"`
		EnvID     string         `json:"envId,omitempty"`
		ID        string         `json:"id,omitempty"`
		Params    jsontext.Value `json:"params,omitempty"`
	}{Action: op.Action(), Subaction: op.Subaction(), ID: op.Example.ID}
	if op.Example.Params != "" {
		call.Params = jsontext.Value(op.Example.Params)
	}
	if op.Env == Required {
		call.EnvID = "default"
	}
	return arcane.Encode(call)
}

// Usage returns the param's shape, default and meaning on one line.
func (p Param) Usage() string {
	usage := p.Shape
	if p.Required {
		usage += ", required"
	}
	if p.Default != "" {
		usage += ", default " + p.Default
	}
	if p.max != "" && p.Type == "integer" {
		usage += ", at most " + p.max
	}
	return usage + " - " + p.Doc
}

type overview struct {
	Call    string   `json:"call"`
	Actions []string `json:"actions"`
	Hint    string   `json:"hint"`
}

type domainHelp struct {
	Operations []operationHelp `json:"operations"`
	Hint       string          `json:"hint"`
}

type operationHelp struct {
	Name    string   `json:"name"`
	Class   string   `json:"class"`
	Summary string   `json:"summary"`
	EnvID   string   `json:"envId,omitempty"`
	ID      string   `json:"id,omitempty"`
	Params  []string `json:"params,omitempty"`
	Common  string   `json:"commonParams,omitempty"`
	Columns string   `json:"columns,omitempty"`
	// Example is JSON in a string, because the masker would hide the made-up values of an object.
	Example string `json:"example,omitempty"`
}

// help shows the topic: nothing, a domain, or an operation's name.
func help(_ context.Context, s *Session, topic string, _ noParams) (any, error) {
	var allowed []*Operation
	for _, op := range operations {
		if s.Caller.Allow(op.Name) == nil {
			allowed = append(allowed, op)
		}
	}
	if topic == "" {
		return overview{
			Call:    `{"action","subaction","envId","id","params"}`,
			Actions: Index(allowed),
			Hint:    `* needs params.confirm. envId is "default", a name, or "all" for lists. For params, call help with a domain as subaction and an operation as id.`,
		}, nil
	}

	domain := domainHelp{Hint: "Add an operation as id to see its params and an example."}
	for _, op := range allowed {
		if op.Action() == topic {
			domain.Operations = append(domain.Operations, operationHelp{Name: op.Name, Class: op.Class.String(), Summary: op.Summary})
		}
	}
	if len(domain.Operations) > 1 || len(domain.Operations) == 1 && Named(topic) == nil {
		return domain, nil
	}
	for _, op := range operations {
		if op.Name == topic || op.Action() == topic {
			if err := s.Caller.Allow(op.Name); err != nil {
				return nil, err
			}
			return describe(op), nil
		}
	}
	action, subaction, _ := strings.Cut(topic, ".")
	_, err := Find(action, subaction)
	return nil, err
}

func describe(op *Operation) operationHelp {
	needs := [...]string{Optional: "optional", Required: "required"}
	out := operationHelp{
		Name: op.Name, Class: op.Class.String(), Summary: op.Summary, EnvID: needs[op.Env], ID: needs[op.ID],
		Common: strings.Join(namesOf(op.Common), ", "), Columns: strings.Join(op.Columns, ", "), Example: string(op.ExampleCall()),
	}
	for _, p := range op.Params {
		out.Params = append(out.Params, p.Name+" ("+strings.Replace(p.Usage(), " - ", ") ", 1))
	}
	return out
}

// Index returns a line for each action of ops with its subactions, as in
// "network: list, get, create, delete*". A star marks a destructive one.
func Index(ops []*Operation) []string {
	var lines []string
	previous := ""
	for _, op := range ops {
		if op.Action() != previous {
			lines, previous = append(lines, op.Action()), op.Action()
		}
		line := &lines[len(lines)-1]
		switch {
		case op.Subaction() == "":
			continue
		case *line == previous && Named(previous) != nil:
			*line += ": (none), "
		case *line == previous:
			*line += ": "
		default:
			*line += ", "
		}
		if *line += op.Subaction(); op.Class == Destroy {
			*line += "*"
		}
	}
	return lines
}
