package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/mask"
)

// A projectFile is one of a project's three files.
type projectFile struct {
	// label is what params.file calls it, and name what a diff does.
	label, name string
	in          func(*history.Files) *string
	mask        func(m *mask.Masker, text string) string
	restore     func(m *mask.Masker, edited, original string) (string, error)
	changes     func(m *mask.Masker, before, after string) mask.Changes
}

var projectFiles = []projectFile{
	{"compose", "compose.yaml", func(f *history.Files) *string { return &f.Compose },
		(*mask.Masker).Compose, (*mask.Masker).RestoreCompose, (*mask.Masker).ComposeChanges},
	{"override", "compose.override.yaml", func(f *history.Files) *string { return &f.Override },
		(*mask.Masker).Compose, (*mask.Masker).RestoreCompose, (*mask.Masker).ComposeChanges},
	{"env", ".env", func(f *history.Files) *string { return &f.Env },
		(*mask.Masker).DotEnv, (*mask.Masker).RestoreDotEnv, (*mask.Masker).DotEnvChanges},
}

// knowing returns m with the secrets of these files, which each may repeat from another.
func knowing(m *mask.Masker, files history.Files) *mask.Masker {
	return m.WithDotEnv(files.Env).WithCompose(files.Compose).WithCompose(files.Override)
}

func maskFiles(m *mask.Masker, files history.Files) history.Files {
	for _, file := range projectFiles {
		*file.in(&files) = file.mask(m, *file.in(&files))
	}
	return files
}

func revisionOf(s *Session, files history.Files) string {
	return s.Caller.Revision(files.Compose, files.Override, files.Env)
}

type showFilesParams struct {
	File   string `json:"file" doc:"show one file, in parts if it is long" enum:"compose,env,override"`
	Offset int    `json:"offset" doc:"lines of that file to skip; take it from next" min:"0"`
}

func (p *showFilesParams) check() error {
	if p.Offset > 0 && p.File == "" {
		return errors.New("params.offset needs params.file")
	}
	return nil
}

type filesHead struct {
	Name     string `json:"name"`
	Revision string `json:"revision"`
	GitOps   bool   `json:"gitops,omitzero"`
}

// A filePart has a key of its own and is marked where it was cut, so that it is
// neither mistaken for the file nor accepted in a write.
type filePart struct {
	filesHead
	File  string `json:"file"`
	Lines int    `json:"totalLines"`
	Next  int    `json:"next,omitzero"`
	Part  string `json:"part"`
}

func showProjectFiles(ctx context.Context, s *Session, ref string, p showFilesParams) (any, error) {
	project, err := findProject(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	// No Hide here: what is shown must be masked just as an edit will see it.
	found, err := getRecord[projectText](ctx, s, projectFilesRoute.At(s.Env.ID, project.ID))
	if err != nil {
		return nil, err
	}
	files := found.value.Files
	head := filesHead{project.Name, revisionOf(s, files), project.isManaged()}
	shown := maskFiles(knowing(s.Mask, files), files)
	if p.File == "" {
		return detail{struct {
			filesHead
			history.Files
		}{head, shown}, found.whole}, nil
	}

	file := projectFiles[slices.IndexFunc(projectFiles, func(f projectFile) bool { return f.label == p.File })]
	lines := slices.Collect(strings.Lines(*file.in(&shown)))
	if p.Offset > 0 && p.Offset >= len(lines) {
		return nil, arcane.Errorf(arcane.InvalidParams, "%s has only %d lines", file.name, len(lines)).WithHint("Take params.offset from next, which the last part lacks.")
	}
	part := filePart{filesHead: head, File: p.File, Lines: len(lines)}
	part.cut(lines, p.Offset, s.Budget)
	return part, nil
}

// cut takes the lines from offset on that fit in budget, and at least one.
func (p *filePart) cut(lines []string, offset, budget int) {
	const roomForMarks = 100
	room, end := budget-len(arcane.Encode(p))-roomForMarks, offset
	for ; end < len(lines); end++ {
		if room -= len(arcane.Encode(lines[end])) - len(`""`); budget > 0 && room < 0 && end > offset {
			break
		}
	}
	p.Part = strings.Join(lines[offset:end], "")
	if offset > 0 {
		p.Part = Truncated + "\n" + p.Part
	}
	if end < len(lines) {
		p.Part, p.Next = p.Part+Truncated, end
	}
}
