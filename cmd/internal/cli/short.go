package cli

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/policy"
)

func isAction(word string) bool {
	return slices.ContainsFunc(catalog.All(), func(op *catalog.Operation) bool { return op.Action() == word })
}

// shortCommands returns `rarcane ACTION SUBACTION` for every operation. Jobs
// live in the daemon, and help and status have commands of their own.
func (a *app) shortCommands() []*cobra.Command {
	var actions []*cobra.Command
	byAction := map[string]*cobra.Command{}
	for _, op := range catalog.All() {
		if op.Local || op.Name == "status" {
			continue
		}
		parent := byAction[op.Action()]
		if parent == nil {
			if parent = group(op.Action(), ""); catalog.Named(op.Action()) != nil {
				parent = a.shortCommand(catalog.Named(op.Action()))
			}
			byAction[op.Action()], actions = parent, append(actions, parent)
		}
		if op.Subaction() != "" {
			parent.AddCommand(a.shortCommand(op))
		}
	}
	for _, action := range actions {
		action.Short = cmp.Or(action.Short, strings.Join(subcommands(action), ", "))
		action.Short = a.out.Wrap(action.Short, len("  vulnerability  "))
	}
	return actions
}

// A short is one use of an operation's command.
type short struct {
	op     *catalog.Operation
	params []*paramFlag
	envID  string
	asJSON bool
}

func (a *app) shortCommand(op *catalog.Operation) *cobra.Command {
	s := &short{op: op}
	var id []string
	if op.ID != catalog.Unused {
		id = []string{strings.ToUpper(op.Kind)}
	}
	if op.ID == catalog.Optional {
		id[0] = "[" + id[0] + "]"
	}
	brief, _, _ := strings.Cut(op.Summary, ". ")
	command := &cobra.Command{
		Use:     strings.Join(append([]string{cmp.Or(op.Subaction(), op.Action())}, id...), " "),
		Short:   strings.TrimSuffix(brief, "."),
		Long:    commandHint(op.Summary),
		Example: "  " + exampleLine(op),
		Args:    takes(id...),
		RunE: func(command *cobra.Command, words []string) error {
			return a.runShort(command.Context(), s, strings.Join(words, ""))
		},
		ValidArgsFunction: func(command *cobra.Command, words []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(words) >= len(id) {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.names(command.Context(), op.Kind, s.envID), cobra.ShellCompDirectiveNoFileComp
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	s.params = paramFlags(command, op)
	if op.Env != catalog.Unused {
		flags.StringVarP(&s.envID, "env-id", "e", "", "the environment's `NAME` or id, or default; all for a list")
		complete(command, "env-id", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return append(a.names(command.Context(), "environment", ""), "default"), cobra.ShellCompDirectiveNoFileComp
		})
	}
	flags.BoolVar(&s.asJSON, "json", false, "print JSON, on a terminal too")
	return command
}

func (a *app) runShort(ctx context.Context, s *short, id string) error {
	// First, since it may hand stdin to the state's owner.
	engine, err := a.openEngine(config.Arcane)
	if err != nil {
		return err
	}
	params := map[string]jsontext.Value{}
	for _, p := range s.params {
		value, err := p.value(a.readText)
		if err != nil {
			return err
		}
		if value != nil {
			params[p.Name] = value
		}
	}
	args := policy.Call{Action: s.op.Action(), Subaction: s.op.Subaction(), EnvID: engine.envFor(s.op, s.envID), ID: id, Params: arcane.Encode(params)}

	forScript := s.asJSON || !a.out.IsTerminal()
	var result []byte
	switch {
	case a.out.IsTerminal():
		result, err = engine.converse(ctx, args)
	default:
		result, err = engine.call(ctx, args)
	}
	failure, isFailure := errors.AsType[*arcane.Error](err)
	switch {
	case isFailure && !forScript:
		return forPerson(s.op, failure)
	case err != nil:
		return a.printJSON(nil, err)
	}
	return a.show(result, forScript)
}

// envFor gives the short form its default environment.
func (e *localEngine) envFor(op *catalog.Operation, given string) string {
	if op.Env != catalog.Required {
		return given
	}
	return cmp.Or(given, e.settings.Engine.DefaultEnv, "default")
}

// forPerson rewords a failure, which was written for a model, in flags and commands.
func forPerson(op *catalog.Operation, failure *arcane.Error) error {
	reworded := *failure
	reworded.Message, reworded.Hint = paramsAsFlags(failure.Message), commandHint(failure.Hint)
	if strings.Contains(failure.Hint, string(op.ExampleCall())) {
		reworded.Hint = "For example: " + exampleLine(op)
	}
	return &reworded
}

var (
	paramMention = regexp.MustCompile(`\bparams\.\w+`)
	callMention  = regexp.MustCompile(`\b([a-z-]+\.[a-z-]+)(?: id=([\w:/@.-]*\w))?(?: envId=([\w-]+))?`)
)

func paramsAsFlags(text string) string {
	return paramMention.ReplaceAllStringFunc(text, func(mention string) string {
		return "--" + flagName(catalog.Param{Name: strings.TrimPrefix(mention, "params.")})
	})
}

// commandHint turns "container.logs id=web envId=nas" into what a person types.
func commandHint(text string) string {
	return callMention.ReplaceAllStringFunc(paramsAsFlags(text), func(mention string) string {
		parts := callMention.FindStringSubmatch(mention)
		if catalog.Named(parts[1]) == nil {
			return mention
		}
		line := strings.TrimSpace("rarcane " + strings.Replace(parts[1], ".", " ", 1) + " " + parts[2])
		if parts[3] != "" {
			line += " -e " + parts[3]
		}
		return "`" + line + "`"
	})
}
