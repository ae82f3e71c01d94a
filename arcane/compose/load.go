// Package compose edits compose and .env text, says what deploying it would
// touch, and judges whether it reaches into the host. It works on text alone:
// it never opens a file or reads this process's environment.
package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"
)

// maxBytes bounds a project's text, and what one value may expand to.
const maxBytes = 1 << 20

// compose-go warns through logrus, and some warnings quote part of a value.
func init() { logrus.SetOutput(io.Discard) }

// Files is a project's text, unmasked.
type Files struct {
	Name     string // the project's name in Arcane
	Dir      string // its folder as Arcane sees it; may be empty for a new project
	Compose  string
	Override string
	Env      string
	// DeclaredNameWins lets a top-level name: replace Name, as Arcane 2 does.
	DeclaredNameWins bool
}

// unknownDir stands for a folder that is not known, so that ${PWD}/x is inside the project.
const unknownDir = "/app/data/projects/.new"

// model is a project as Arcane would load it.
type model struct {
	*types.Project
	*source
	dir string
}

func load(files Files) (*model, error) {
	if len(files.Compose)+len(files.Override)+len(files.Env) > maxBytes {
		return nil, fmt.Errorf("the project's files are larger than %d bytes", maxBytes)
	}
	env, outside, err := readEnv(files.Env)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(loader.NormalizeProjectName(files.Name), "project")
	m := &model{dir: cmp.Or(files.Dir, unknownDir)}
	env["PWD"], env["COMPOSE_PROJECT_NAME"] = m.dir, name

	configs := []types.ConfigFile{{Filename: "compose.yaml", Content: append([]byte{}, files.Compose...)}}
	if strings.TrimSpace(files.Override) != "" {
		configs = append(configs, types.ConfigFile{Filename: "compose.override.yaml", Content: []byte(files.Override)})
	}
	if m.source, err = readSource(configs, env, outside); err != nil {
		return nil, err
	}
	if files.DeclaredNameWins {
		name = cmp.Or(m.declaredName, name)
	}

	details := types.ConfigDetails{WorkingDir: m.dir, ConfigFiles: configs, Environment: env}
	m.Project, err = m.parse(details, name, "")
	if err != nil && len(m.undefined) > 0 {
		// Arcane may know these variables. "0" is a valid port, size, duration and volume.
		m.Project, err = m.parse(details, name, "0")
	}
	if err != nil {
		return nil, fmt.Errorf("the compose file is not valid: %s", describe(err))
	}
	return m, nil
}

func (m *model) parse(details types.ConfigDetails, name, standIn string) (project *types.Project, err error) {
	defer func() {
		if recover() != nil { // compose-go asserts types on input that it has not yet validated
			project, err = nil, errors.New("a setting has the wrong type")
		}
	}()
	return loader.LoadWithContext(context.Background(), details, func(o *loader.Options) {
		o.SetProjectName(name, true)
		o.Profiles = []string{"*"}
		o.ResolvePaths = false
		o.SkipConsistencyCheck, o.SkipResolveEnvironment, o.SkipResolveLabels, o.SkipInclude = true, true, true, true
		o.SkipExtends = m.extendsFile
		o.ResourceLoaders = []loader.ResourceLoader{noFiles{}}
		o.Interpolate.Substitute = func(s string, lookup template.Mapping) (string, error) {
			return substitute(s, lookup, standIn)
		}
	})
}

// substitute interpolates s. With a stand-in, a variable that has neither a
// value nor a default gets that one.
func substitute(s string, lookup template.Mapping, standIn string) (string, error) {
	if !strings.Contains(s, "$") {
		return s, nil
	}
	if standIn == "" {
		return template.Substitute(s, lookup)
	}
	variables := template.ExtractVariables(map[string]any{"": s}, template.DefaultPattern)
	return template.Substitute(s, func(name string) (string, bool) {
		if value, ok := lookup(name); ok || variables[name].DefaultValue != "" {
			return value, ok
		}
		return standIn, true
	})
}

// noFiles comes before compose-go's own loader, which would read this machine's disk.
type noFiles struct{}

func (noFiles) Accept(string) bool { return true }
func (noFiles) Dir(string) string  { return "" }
func (noFiles) Load(context.Context, string) (string, error) {
	return "", errors.New("it refers to another file")
}

var (
	// A schema error of these kinds names settings and types only.
	schemaError = regexp.MustCompile(`^validating \S+ .*(not allowed|must be an? [a-z ,]+)$`)
	settingPath = regexp.MustCompile(`\b(services|jobs|volumes|networks|secrets|configs)[.\[][\w.\[\]-]+`)
)

// describe words an error of compose-go, most of which quote all or part of a value.
func describe(err error) string {
	message := err.Error()
	switch setting := settingPath.FindString(message); {
	case schemaError.MatchString(message):
		return message
	case message == "empty compose file":
		return "it is empty"
	case setting != "":
		return "check the value of " + strings.TrimSuffix(setting, ".")
	}
	return "check the form of its ports, volumes, extends and other values"
}
