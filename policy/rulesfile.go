package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/auth"
)

const rulesVersion = 1

// rulesFile is policy.toml. A missing version is 1.
type rulesFile struct {
	Version         int      `toml:"version"`
	Protect         []string `toml:"protect"`
	RequireApproval []string `toml:"require_approval"`
	Callers         map[string]struct {
		Environments   *[]string `toml:"environments"`
		Allow          *[]string `toml:"allow"`
		Deny           []string  `toml:"deny"`
		Scopes         *[]string `toml:"scopes"`
		DenyHostAccess bool      `toml:"deny_host_access"`
	} `toml:"callers"`
}

// CheckFile returns every fault of the policy file at path.
func CheckFile(path string) error {
	_, err := loadRules(path, false)
	return err
}

func loadRules(path string, optional bool) (*rules, error) {
	data, err := os.ReadFile(path)
	if path == "" || optional && errors.Is(err, fs.ErrNotExist) {
		return &rules{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy file: %w", err)
	}
	parsed, faults := parseRules(data)
	for i, fault := range faults {
		faults[i] = fmt.Errorf("%s: %w", path, fault)
	}
	return parsed, errors.Join(faults...)
}

var callerName = regexp.MustCompile(`^(cli|stdio|anonymous|token:[^\s*?]+|user:[^\s*?@]+@[^\s*?@]+)$`)

// parseRules is strict, because a misspelt rule is a hole that nobody sees.
func parseRules(data []byte) (*rules, []error) {
	var file rulesFile
	err := toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).DisallowUnknownFields().Decode(&file)
	if file.Version > rulesVersion {
		return nil, []error{fmt.Errorf("version %d needs a newer rarcane", file.Version)}
	}
	if err != nil {
		return nil, tomlFaults(err)
	}

	var faults []error
	fault := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }
	expand := func(key string, patterns []string, ops []*catalog.Operation) matches {
		found := matches{}
		for _, pattern := range patterns {
			if !found.add(pattern, ops) {
				fault(`%s: %q matches no operation that the list applies to; write it like "volume.delete", "project.*" or "*.prune"`, key, pattern)
			}
		}
		return found
	}

	all := catalog.All()
	writes := slices.DeleteFunc(catalog.All(), func(op *catalog.Operation) bool { return op.Class == catalog.Read })
	out := &rules{fromFile: true, protect: file.Protect, approval: expand("require_approval", file.RequireApproval, writes), callers: map[string]*callerRules{}}
	for _, pattern := range file.Protect {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || pattern != strings.TrimSpace(pattern) || strings.Contains(pattern, ",") {
			fault(`protect: %q is not one name, or a pattern like "traefik*"`, pattern)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Callers)) {
		given, own := file.Callers[name], &callerRules{name: name}
		if !callerName.MatchString(name) {
			fault(`[callers.%q]: a caller is "token:NAME", "user:EMAIL", "stdio", "cli" or "anonymous"`, name)
		}
		if out.callers[callerKey(name)] != nil {
			fault("[callers.%q]: this user has two tables; join them", name)
		}
		own.deny, own.denyHostAccess = expand(own.rule("deny"), given.Deny, all), given.DenyHostAccess
		if given.Allow != nil {
			own.allow = expand(own.rule("allow"), *given.Allow, all)
		}
		if given.Environments != nil {
			if own.environments = append([]string{}, *given.Environments...); slices.Contains(own.environments, "") {
				fault("%s: a name is empty", own.rule("environments"))
			}
		}
		if given.Scopes != nil {
			if own.scopes, err = auth.ParseScopes(strings.Join(*given.Scopes, ",")); err != nil {
				fault("%s: %v", own.rule("scopes"), err)
			} else if own.scopes == 0 {
				fault(`%s: the list is empty; to refuse everything, write deny = ["*"]`, own.rule("scopes"))
			}
		}
		out.callers[callerKey(name)] = own
	}
	return out, faults
}

// add records the operations that pattern covers. "diagnose.*" covers "diagnose" too.
func (m matches) add(pattern string, ops []*catalog.Operation) (matched bool) {
	for _, op := range ops {
		whole, _ := path.Match(pattern, op.Name)
		if whole || pattern == op.Name+".*" {
			m[op.Name], matched = pattern, true
		}
	}
	return matched
}

func tomlFaults(err error) []error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var faults []error
		for _, each := range unknown.Errors {
			line, _ := each.Position()
			faults = append(faults, fmt.Errorf("line %d: unknown key %q; protect and require_approval go above the first table, and a "+
				`[callers."NAME"] table takes environments, allow, deny, scopes and deny_host_access`, line, strings.Join(each.Key(), ".")))
		}
		return faults
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return []error{err}
}
