package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
)

// failureForPerson rewords a failure, which was written for a model, in flags and commands.
func failureForPerson(op *catalog.Operation, failure *arcane.Error) error {
	reworded := *failure
	reworded.Message, reworded.Hint = paramsAsFlags(failure.Message), commandHint(failure.Hint)
	if strings.Contains(failure.Hint, string(op.ExampleCall())) {
		reworded.Hint = "For example: " + exampleLine(op)
	}
	reworded.Details = map[string]jsontext.Value{}
	for key, value := range failure.Details {
		// The hint has the near misses.
		if key != "untrusted" && key != "nearMisses" {
			reworded.Details[key] = value
		}
	}
	return &reworded
}

// resultForPerson rewords a result's advice in commands, and drops the given keys
// and the warning that only a model needs. What Arcane or a container wrote stays as it is.
func resultForPerson(result gjson.Result, drop ...string) jsontext.Value {
	if !result.IsObject() {
		return jsontext.Value(result.Raw)
	}
	var members []string
	result.ForEach(func(key, value gjson.Result) bool {
		text := jsontext.Value(value.Raw)
		switch name := key.Str; {
		case name == "untrusted", slices.Contains(drop, name):
			return true
		case value.Type == gjson.String && slices.Contains([]string{"hint", "next", "note", "warning"}, name):
			text = arcane.Encode(commandHint(value.Str))
		case value.IsArray() && name == "problems":
			var problems []jsontext.Value
			for _, problem := range value.Array() {
				problems = append(problems, resultForPerson(problem))
			}
			text = arcane.Encode(problems)
		}
		members = append(members, key.Raw+":"+string(text))
		return true
	})
	return jsontext.Value("{" + strings.Join(members, ",") + "}")
}

var (
	paramMention = regexp.MustCompile(`\bparams\.\w+`)
	callMention  = regexp.MustCompile(`\b([a-z-]+\.[a-z-]+)(?: id=([\w:/@.-]*\w))?(?: envId=([\w.-]*\w))?`)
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
		if mention == text {
			return line
		}
		return "`" + line + "`"
	})
}
