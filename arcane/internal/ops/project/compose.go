package project

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

type showFilesParams struct {
	File   string `json:"file" doc:"show one file, in parts if it is long" enum:"compose,env,override"`
	Offset int    `json:"offset" doc:"lines of that file to skip; take it from next" min:"0"`
}

func (p *showFilesParams) Check() error {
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

func showProjectFiles(ctx context.Context, s *op.Session, ref string, p showFilesParams) (any, error) {
	project, err := inventory.FindProject(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	// No Hide here: what is shown must be masked just as an edit will see it.
	found, err := op.GetRecord[stack.ProjectText](ctx, s, stack.ProjectFilesRoute.At(s.Env.ID, project.ID))
	if err != nil {
		return nil, err
	}
	files := found.Value.Files
	head := filesHead{project.Name, stack.RevisionOf(s, files), project.IsManaged()}
	shown := stack.MaskFiles(stack.WithSecretsOf(s.Mask, files), files)
	if p.File == "" {
		return op.Detail{Short: struct {
			filesHead
			history.Files
		}{head, shown}, Whole: found.Whole}, nil
	}

	file := stack.ProjectFiles[slices.IndexFunc(stack.ProjectFiles, func(f stack.ProjectFile) bool { return f.Label == p.File })]
	lines := slices.Collect(strings.Lines(*file.In(&shown)))
	if p.Offset > 0 && p.Offset >= len(lines) {
		return nil, arcane.Errorf(arcane.InvalidParams, "%s has only %d lines", file.Name, len(lines)).WithHint("Take params.offset from next, which the last part lacks.")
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
		p.Part = op.Truncated + "\n" + p.Part
	}
	if end < len(lines) {
		p.Part, p.Next = p.Part+op.Truncated, end
	}
}
