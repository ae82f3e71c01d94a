package compose

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/override"
	"github.com/compose-spec/compose-go/v2/paths"
	"github.com/compose-spec/compose-go/v2/types"
)

// compose-go follows include and extends only on the real disk. This file does
// the same from a Folder, on the documents that compose-go has interpolated.

// maxParts bounds how many times a project may pull in a file or extend a service, which also ends a cycle.
const maxParts = 500

var errTooManyParts = fmt.Errorf("include and extends go round in a circle, or are used more than %d times", maxParts)

// A document is a compose file after interpolation, in compose-go's canonical form.
type document = map[string]any

// A scope is where a compose file is read: its variables, and the folder that its relative paths start from.
type scope struct {
	dir string
	env map[string]string
}

// flatten returns configs as one document that refers to no other file.
func (m *model) flatten(configs []types.ConfigFile, in scope) (document, error) {
	doc, err := m.interpolate(configs, in)
	if err != nil {
		return nil, err
	}
	var includes []types.IncludeConfig
	if err := loader.Transform(doc["include"], &includes); err != nil {
		return nil, errors.New("check the value of include")
	}
	delete(doc, "include")
	for _, include := range includes {
		included, err := m.include(include, in)
		if err != nil {
			return nil, err
		}
		for _, section := range []string{"services", "jobs", "volumes", "networks", "secrets", "configs", "models"} {
			if err := mergeSection(doc, included, section); err != nil {
				return nil, err
			}
		}
	}
	for name := range sectionOf(doc, "services") {
		if _, err := m.extend(doc, name, in); err != nil {
			return nil, err
		}
	}
	return doc, nil
}

// interpolate merges configs, and makes their paths start from the project's folder.
func (m *model) interpolate(configs []types.ConfigFile, in scope) (document, error) {
	details := types.ConfigDetails{WorkingDir: m.dir, ConfigFiles: configs, Environment: maps.Clone(in.env)}
	doc, err := loader.LoadModelWithContext(context.Background(), details, m.options, func(o *loader.Options) {
		o.SkipExtends, o.SkipNormalization, o.SkipDefaultValues, o.SkipValidation = true, true, true, true
	})
	if err == nil && in.dir != "." {
		err = paths.ResolveRelativePaths(doc, in.dir, nil)
	}
	return doc, err
}

// open reads compose files that another one refers to. It returns none if one of them is not known.
func (m *model) open(service, setting string, files []string, env map[string]string) ([]types.ConfigFile, error) {
	m.parts++
	if m.parts > maxParts {
		return nil, errTooManyParts
	}
	var configs []types.ConfigFile
	for _, file := range files {
		text, found := m.read(file, ComposeFile)
		if !found {
			m.cannotRead(service, setting, file)
			continue
		}
		m.size += len(text)
		if m.size > 4*maxBytes {
			return nil, fmt.Errorf("the files that the project pulls in are larger than %d bytes", 4*maxBytes)
		}
		configs = append(configs, types.ConfigFile{Filename: file, Content: append([]byte{}, text...)})
	}
	if len(configs) < len(files) {
		return nil, nil
	}
	scanned, err := m.readSource(configs, env)
	if err != nil {
		return nil, plainError{err}
	}
	m.absorb(scanned)
	return configs, nil
}

// absorb adds to the model what the text of one more file tells.
func (m *model) absorb(other *source) {
	m.undefined = append(m.undefined, other.undefined...)
	m.unknownNames, m.lacksVariable = m.unknownNames || other.unknownNames, m.lacksVariable || other.lacksVariable
	m.ports += other.ports
	maps.Copy(m.portTexts, other.portTexts)
	maps.Copy(m.interpolated, other.interpolated)
	for setting, literals := range other.literals {
		m.literals[setting] = append(m.literals[setting], literals...)
	}
}

// include returns the document of one entry of include. It has its own folder and its own .env.
func (m *model) include(include types.IncludeConfig, parent scope) (document, error) {
	if len(include.Path) == 0 {
		return nil, errors.New("check the value of include")
	}
	var files []string
	for _, file := range include.Path {
		files = append(files, parent.resolve(file))
	}
	if _, inside := m.relative(files[0]); !inside {
		m.cannotRead("", "include", files[0])
		return nil, nil
	}
	own := scope{dir: path.Dir(files[0]), env: map[string]string{}}
	if include.ProjectDirectory != "" {
		own.dir = parent.resolve(include.ProjectDirectory)
	}
	envFiles := []string{path.Join(own.dir, ".env")}
	if len(include.EnvFile) > 0 {
		envFiles = nil
	}
	for _, file := range include.EnvFile {
		if file != "/dev/null" {
			envFiles = append(envFiles, parent.resolve(file))
		}
	}
	for _, file := range envFiles {
		values, known := m.readVariables(file)
		if !known {
			m.cannotRead("", "include", file)
		}
		maps.Copy(own.env, values)
	}
	maps.Copy(own.env, parent.env)
	configs, err := m.open("", "include", files, own.env)
	if configs == nil {
		return nil, err
	}
	return m.flatten(configs, own)
}

// resolve leaves alone what is not a relative path, such as the address of a Git repository.
func (s scope) resolve(file string) string {
	if isRemote(file) {
		return "remote://"
	}
	return under(s.dir, file)
}

func sectionOf(doc document, name string) document {
	section, _ := doc[name].(document)
	return section
}

// mergeSection adds the entries of one section of included to doc, whose own entries win.
func mergeSection(doc, included document, name string) error {
	theirs, ours := sectionOf(included, name), sectionOf(doc, name)
	if len(theirs) == 0 {
		return nil
	}
	if ours != nil {
		merged, err := override.Merge(document{name: theirs}, document{name: ours})
		if err != nil {
			return err
		}
		theirs = sectionOf(merged, name)
	}
	doc[name] = theirs
	return nil
}

// extend replaces a service of doc by its merger with the one that it extends, and returns it.
func (m *model) extend(doc document, name string, in scope) (document, error) {
	services := sectionOf(doc, "services")
	service, found := services[name].(document)
	if !found {
		return nil, fmt.Errorf("services.%s is extended, and is not defined", name)
	}
	if service["extends"] == nil {
		return service, nil
	}
	var extends types.ExtendsConfig
	m.parts++
	if m.parts > maxParts {
		return nil, errTooManyParts
	}
	if err := loader.Transform(service["extends"], &extends); err != nil {
		return nil, fmt.Errorf("services.%s.extends is not valid", name)
	}
	if extends.File != "" { // interpolate has made its path start from the project's folder.
		configs, err := m.open(name, "extends", []string{extends.File}, in.env)
		if configs == nil {
			delete(service, "extends")
			return service, err
		}
		in = scope{dir: path.Dir(extends.File), env: in.env}
		if doc, err = m.interpolate(configs, in); err != nil {
			return nil, err
		}
	}
	base, err := m.extend(doc, extends.Service, in)
	if err != nil {
		return nil, err
	}
	merged, err := override.ExtendService(clone(base).(document), service)
	delete(merged, "extends")
	services[name] = merged
	return merged, err
}

// clone copies a document, since merging changes the one that it starts from.
func clone(node any) any {
	switch node := node.(type) {
	case document:
		copied := make(document, len(node))
		for key, value := range node {
			copied[key] = clone(value)
		}
		return copied
	case []any:
		copied := slices.Clone(node)
		for i, item := range copied {
			copied[i] = clone(item)
		}
		return copied
	}
	return node
}

// isRemote reports whether a path is one that Compose would fetch from Git or a registry.
func isRemote(file string) bool { return remotePath.MatchString(file) }

var remotePath = regexp.MustCompile(`://|^git@|^github\.com/`)
