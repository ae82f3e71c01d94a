package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/cmd/internal/daemon"
	"github.com/rarcane-go/rarcane/policy"
)

// policyNames are the parts of a policy file that name things outside it. The
// engine cannot tell when one is misspelt, and such a rule holds nothing back.
type policyNames struct {
	Protect []string       `toml:"protect"`
	Callers map[string]any `toml:"callers"`
}

// checkPolicy looks for rules that apply to nothing. The file's own faults are
// reported with the settings.
func checkPolicy(ctx context.Context, r *Report, s *config.Settings, arcaneAnswers bool) {
	data, err := os.ReadFile(s.PolicyFile)
	if errors.Is(err, fs.ErrNotExist) {
		r.pass("policy", "there is no %s, so only scopes limit callers", s.PolicyFile)
		return
	}
	var names policyNames
	text, _ := config.Text(data)
	if policy.CheckFile(s.PolicyFile) != nil || toml.Unmarshal([]byte(text), &names) != nil {
		r.warn("policy", "not checked", "correct the file")
		return
	}

	before := len(r.Checks)
	tokens, _ := s.TokenFile().List() // The settings report a token file that cannot be read.
	for _, caller := range slices.Sorted(maps.Keys(names.Callers)) {
		name, isToken := strings.CutPrefix(caller, "token:")
		if isToken && caller != auth.StaticToken && !slices.ContainsFunc(tokens, func(t auth.NamedToken) bool { return t.Name == name }) {
			r.warn("policy", fmt.Sprintf("there are rules for %s, and no such token", caller), "correct the name, or the token that was meant has no rules; `rarcane token list` shows them")
		}
	}
	if len(names.Protect) > 0 && arcaneAnswers {
		checkProtected(ctx, r, s, names.Protect)
	} else if len(names.Protect) > 0 {
		r.warn("policy", "the names in protect were not checked", "make Arcane answer")
	}
	if len(r.Checks) == before {
		r.pass("policy", "%s is valid, and its tokens and protected names exist", s.PolicyFile)
	}
}

func checkProtected(ctx context.Context, r *Report, s *config.Settings, patterns []string) {
	existing, err := namesOfEverything(ctx, s)
	if err != nil {
		r.warn("policy", "the names in protect were not checked: "+err.Error(), "run this again when every environment answers")
		return
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(existing, func(name string) bool {
			matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // The pattern is valid.
			return matches
		}) {
			r.warn("policy", fmt.Sprintf("protect %q matches no container, project, volume or network", pattern), "correct it, unless that thing is yet to be made")
		}
	}
}

// namesOfEverything lists as the operator, without the rules, which may hide things from the CLI.
func namesOfEverything(ctx context.Context, s *config.Settings) (names []string, err error) {
	unruled := *s
	unruled.PolicyFile = ""
	engine, err := daemon.Process{Settings: &unruled, Log: zap.NewNop()}.LocalEngine()
	if err != nil {
		return nil, err
	}
	for _, kind := range []string{"container", "project", "volume", "network"} {
		for offset := "0"; offset != ""; {
			page, err := engine.Call(ctx, auth.Principal{Name: auth.CLI, Scopes: auth.Read},
				policy.Call{Action: kind, Subaction: "list", EnvID: "all", Params: []byte(`{"limit":200,"offset":` + offset + `}`)})
			if err != nil {
				return nil, err
			}
			if silent := gjson.GetBytes(page, "unreachable.@keys.0"); silent.Exists() {
				return nil, errors.New(silent.Str + " does not answer")
			}
			for _, name := range gjson.GetBytes(page, "items.#.name").Array() {
				names = append(names, name.Str)
			}
			offset = gjson.GetBytes(page, "next").Raw
		}
	}
	return names, nil
}
