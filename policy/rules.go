package policy

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/auth"
)

// rules is a policy file, with its patterns expanded. Its methods are pure:
// they decide from plain data, and never from how a target was spelled.
type rules struct {
	fromFile bool
	protect  []string
	approval matches
	callers  map[string]*callerRules
}

// matches maps each operation that a list covers to the pattern that does.
type matches map[string]string

type callerRules struct {
	name string
	// Nil environments and allow do not restrict; empty ones allow nothing.
	environments   []string
	allow, deny    matches
	scopes         auth.Scopes
	denyHostAccess bool
}

var unrestricted = &callerRules{}

func (r *rules) forCaller(name string) *callerRules {
	if own, ok := r.callers[callerKey(name)]; ok {
		return own
	}
	return unrestricted
}

// callerKey ignores the case of an email address.
func callerKey(name string) string {
	if strings.HasPrefix(name, "user:") {
		return strings.ToLower(name)
	}
	return name
}

// An objection is a rule's reason to refuse. Nil is none.
type objection struct{ rule, why string }

func (o *objection) err() error {
	if o == nil {
		return nil
	}
	return arcane.Errorf(arcane.Forbidden, "%s", o.why).
		WithHint("The operator's policy forbids this, and any other way to the same end. Tell the user.").With("rule", o.rule)
}

func (c *callerRules) rule(key string) string { return fmt.Sprintf("[callers.%q] %s", c.name, key) }

func (c *callerRules) narrow(scopes auth.Scopes) auth.Scopes {
	if c.scopes == 0 || c.scopes.Has(scopes) {
		return scopes
	}
	return scopes.Implied() & c.scopes.Implied()
}

func (c *callerRules) sees(env catalog.Environment) bool {
	return c.environments == nil || slices.ContainsFunc(c.environments, func(ref string) bool {
		if ref == "default" || ref == arcane.LocalEnv {
			return env.ID == arcane.LocalEnv
		}
		return ref == env.ID || strings.EqualFold(ref, env.Name)
	})
}

func (c *callerRules) outside(env string) *objection {
	return &objection{c.rule("environments"), fmt.Sprintf("%q is outside your environments: %s", env, strings.Join(c.environments, ", "))}
}

// judgeOperation judges op and all that it implies. A deny list covers every
// effect. An allow list is asked only about what the caller asked for, so that
// allowing project.down needs no container.stop beside it; and it leaves
// callers their help, status and jobs.
func (c *callerRules) judgeOperation(op *catalog.Operation, askedFor bool) *objection {
	if name, pattern := c.deny.covering(op); pattern != "" {
		why := op.Name + " is denied to you"
		if name != op.Name {
			why = op.Name + " has the effect of " + name + ", which is denied to you"
		}
		return &objection{c.rule(fmt.Sprintf("deny %q", pattern)), why}
	}
	if askedFor && c.allow != nil && c.allow[op.Name] == "" && !op.Local && op.Name != "status" {
		return &objection{c.rule("allow"), op.Name + " is not among the operations allowed to you"}
	}
	if c.environments != nil && op.Class != catalog.Read && op.Env == catalog.Unused {
		return &objection{c.rule("environments"), op.Name + " acts on every environment, and you are limited to some"}
	}
	return nil
}

// covering returns the first of op and what it implies that m covers.
func (m matches) covering(op *catalog.Operation) (name, pattern string) {
	if pattern := m[op.Name]; pattern != "" || len(m) == 0 {
		return op.Name, pattern
	}
	for _, implied := range op.Implies {
		if name, pattern := m.covering(catalog.Named(implied)); pattern != "" {
			return name, pattern
		}
	}
	return "", ""
}

// effectsOf returns the change as every operation that it amounts to, itself first.
func effectsOf(op *catalog.Operation, change *catalog.Change) []catalog.Effect {
	return append([]catalog.Effect{{Operation: op.Name, Targets: change.Targets}}, change.Effects...)
}

// judgeChange judges each effect of a change on each of its targets.
func (r *rules) judgeChange(c *callerRules, op *catalog.Operation, change *catalog.Change) *objection {
	for _, effect := range effectsOf(op, change) {
		does := catalog.Named(effect.Operation)
		if o := c.judgeOperation(does, effect.Extra); o != nil {
			return &objection{o.rule, "this call includes " + does.Name + ", and " + o.why}
		}
		for _, target := range effect.Targets {
			if !c.sees(target.Env) {
				return c.outside(target.Name)
			}
			if o := r.protection(target); o != nil && !does.Gentle {
				return o
			}
		}
	}
	if c.denyHostAccess && len(change.HostAccess) > 0 {
		return &objection{c.rule("deny_host_access"), "this adds host-level access, which is denied to you: " + strings.Join(change.HostAccess, "; ")}
	}
	if c.denyHostAccess && change.Unjudged != "" {
		return &objection{c.rule("deny_host_access"), "host-level access is denied to you, and cannot be ruled out here: " + change.Unjudged}
	}
	return nil
}

// protection returns why target may not be stopped, changed or removed. What
// belongs to a protected project is protected with it.
func (r *rules) protection(target catalog.Target) *objection {
	if target.Arcane {
		return &objection{"Arcane's own containers", target.Name + " is part of Arcane, and so is protected"}
	}
	if !slices.Contains([]string{"container", "project", "volume", "network"}, target.Kind) {
		return nil
	}
	for _, pattern := range r.protect {
		if fits(pattern, target.Name) || fits(pattern, target.Project) || fits(notInComposeName.ReplaceAllString(pattern, ""), target.Project) {
			return &objection{fmt.Sprintf("protect %q", pattern), fmt.Sprintf("%s %s is protected", target.Kind, target.Name)}
		}
	}
	return nil
}

// notInComposeName is what Compose drops from a project's name, as "Home Assistant" becomes homeassistant.
var notInComposeName = regexp.MustCompile(`[^\w*?\[\]^-]`)

func fits(pattern, name string) bool {
	ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
	return ok && name != ""
}

// approvalRule returns the rule that wants a person's approval for the change, or "".
func (r *rules) approvalRule(op *catalog.Operation, change *catalog.Change) string {
	for _, effect := range effectsOf(op, change) {
		if _, pattern := r.approval.covering(catalog.Named(effect.Operation)); pattern != "" {
			return fmt.Sprintf("require_approval %q", pattern)
		}
	}
	return ""
}

// confirmationReasons returns why the change needs confirmation, if it does.
func confirmationReasons(op *catalog.Operation, change *catalog.Change) []string {
	var reasons []string
	if op.Class == catalog.Destroy {
		reasons = append(reasons, "it is destructive")
	} else {
		destroys := func(effect catalog.Effect) bool { return catalog.Named(effect.Operation).Class == catalog.Destroy }
		if i := slices.IndexFunc(change.Effects, destroys); i >= 0 {
			reasons = append(reasons, "it has the effect of "+change.Effects[i].Operation)
		}
	}
	if len(change.HostAccess) > 0 {
		reasons = append(reasons, "it adds host-level access")
	}
	return append(reasons, change.Risks...)
}
