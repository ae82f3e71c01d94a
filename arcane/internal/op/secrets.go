package op

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
)

// Compose copies a value from .env into labels, commands and health checks, and
// from there it reaches logs. Only the .env file says that it is a secret.

var (
	listProjectsRoute = OnHost("GET", "/projects?archived=all")
	projectFilesRoute = OnHost("GET", "/projects/{id}/compose")
)

// HideSecretsOf has the call mask the secrets in the .env files of the projects with
// these Compose names, and returns their variables as KEY=VALUE. It passes over a
// project that Arcane does not have or cannot read, so that its logs can still be seen.
func (s *Session) HideSecretsOf(ctx context.Context, names ...string) ([]string, error) {
	if names = Distinct(names); len(names) == 0 || s.Mask == nil {
		return nil, nil
	}
	projects, err := GetAll[NameAndID](ctx, s.Arcane, listProjectsRoute.At(s.Env.ID))
	projects = Filter(projects, func(p NameAndID) bool { return slices.Contains(names, loader.NormalizeProjectName(p.Name)) })
	entries, errs, tasks := make([][]string, len(projects)), make([]error, len(projects)), make([]func(), len(projects))
	for i, p := range projects {
		tasks[i] = func() {
			files, err := arcane.Get[struct {
				Env string `json:"envContent"`
			}](ctx, s.Arcane, projectFilesRoute.At(s.Env.ID, p.ID))
			entries[i], errs[i] = DotEnvEntries(files.Env), ifPassing(err)
		}
	}
	Together(tasks...)
	all := slices.Concat(entries...)
	s.Caller.Hide(all)
	return all, cmp.Or(ifPassing(err), cmp.Or(errs...))
}

// ifPassing returns err if the same read may well succeed a moment later.
func ifPassing(err error) error {
	if arcane.Is(err, arcane.RateLimited) || arcane.Is(err, arcane.ConnectionFailed) {
		return err
	}
	return nil
}

// DotEnvEntries returns the variables of a .env file as KEY=VALUE. Of a file with a
// mistake it returns those lines that can be read alone, since an earlier deploy used them.
func DotEnvEntries(text string) (entries []string) {
	values, err := compose.ParseEnv(text)
	for key, value := range values {
		entries = append(entries, key+"="+value)
	}
	if err != nil && strings.Contains(strings.TrimSpace(text), "\n") {
		for line := range strings.Lines(text) {
			entries = append(entries, DotEnvEntries(line)...)
		}
	}
	return entries
}

// hideSecretsIn prepares the call for showing Arcane's whole records.
func (s *Session) hideSecretsIn(ctx context.Context, records ...jsontext.Value) error {
	if s.Mask == nil {
		return nil
	}
	var projects []string
	for _, record := range records {
		s.Caller.Hide(DotEnvEntries(gjson.GetBytes(record, "envContent").Str))
		projects = appendLabelled(projects, gjson.ParseBytes(record))
	}
	_, err := s.HideSecretsOf(ctx, projects...)
	return err
}

// appendLabelled appends the project of each thing in a record that has labels or options of its owner's making.
func appendLabelled(projects []string, record gjson.Result) []string {
	if record.Type != gjson.JSON || !strings.Contains(record.Raw, `"com.docker.compose.project"`) {
		return projects
	}
	project, own := "", len(record.Get("options").Map()) > 0
	record.ForEach(func(key, value gjson.Result) bool {
		if !strings.HasSuffix(strings.ToLower(key.Str), "labels") {
			projects = appendLabelled(projects, value)
			return true
		}
		for name, text := range value.Map() {
			if name == "com.docker.compose.project" {
				project = text.Str
			}
			own = own || !strings.HasPrefix(name, "com.docker.") && !strings.HasPrefix(name, "org.opencontainers.")
		}
		return true
	})
	if own && project != "" {
		projects = append(projects, project)
	}
	return projects
}
