package stack

import (
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/mask"
)

// A ProjectFile is one of a project's three files.
type ProjectFile struct {
	// Label is what params.file calls it, and name what a diff does.
	Label, Name string
	In          func(*history.Files) *string
	mask        func(m *mask.Masker, text string) string
	restore     func(m *mask.Masker, edited, original string) (string, error)
	changes     func(m *mask.Masker, before, after string) mask.Changes
}

var ProjectFiles = []ProjectFile{
	{"compose", "compose.yaml", func(f *history.Files) *string { return &f.Compose },
		(*mask.Masker).Compose, (*mask.Masker).RestoreCompose, (*mask.Masker).ComposeChanges},
	{"override", "compose.override.yaml", func(f *history.Files) *string { return &f.Override },
		(*mask.Masker).Compose, (*mask.Masker).RestoreCompose, (*mask.Masker).ComposeChanges},
	{"env", ".env", func(f *history.Files) *string { return &f.Env },
		(*mask.Masker).DotEnv, (*mask.Masker).RestoreDotEnv, (*mask.Masker).DotEnvChanges},
}

// WithSecretsOf returns m with the secrets of these files, which each may repeat from another.
func WithSecretsOf(m *mask.Masker, files history.Files) *mask.Masker {
	return m.WithDotEnv(files.Env).WithCompose(files.Compose).WithCompose(files.Override)
}

func MaskFiles(m *mask.Masker, files history.Files) history.Files {
	for _, file := range ProjectFiles {
		*file.In(&files) = file.mask(m, *file.In(&files))
	}
	return files
}

func RevisionOf(s *op.Session, files history.Files) string {
	return s.Caller.Revision(files.Compose, files.Override, files.Env)
}
