package stack

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// EditParams are the ways to change a project's files.
type EditParams struct {
	Edits           []compose.Edit    `json:"edits" doc:"replacements in the compose file as project.compose shows it; each old must match once" max:"100"`
	Env             map[string]string `json:"env" doc:".env keys to set; the others stay"`
	UnsetEnv        []string          `json:"unsetEnv" doc:".env keys to remove"`
	ComposeContent  *string           `json:"composeContent" doc:"the whole compose file; a placeholder keeps the value that it hides"`
	EnvContent      *string           `json:"envContent" doc:"the whole .env file, likewise; \"\" empties it"`
	OverrideContent *string           `json:"overrideContent" doc:"the whole override file, likewise; \"\" removes it; needs Arcane 2"`
	Revision        string            `json:"revision" doc:"from project.compose; refuse if the files have changed since"`
}

func (p *EditParams) IsEmpty() bool {
	return len(p.Edits)+len(p.Env)+len(p.UnsetEnv) == 0 && p.ComposeContent == nil && p.EnvContent == nil && p.OverrideContent == nil
}

func (p *EditParams) Check() error {
	switch {
	case p.ComposeContent != nil && len(p.Edits) > 0:
		return errors.New("give params.composeContent or params.edits, not both")
	case p.ComposeContent != nil && strings.TrimSpace(*p.ComposeContent) == "":
		return errors.New("params.composeContent is empty; leave it out to keep the file")
	}
	return nil
}

// edit returns the files with p applied. It works on the masked text and then
// puts the hidden values back, so that no edit is a way to guess one.
func (p *EditParams) edit(s *op.Session, before history.Files) (history.Files, error) {
	m := WithSecretsOf(s.Mask, before)
	files := MaskFiles(m, before)
	for text, whole := range map[*string]*string{&files.Compose: p.ComposeContent, &files.Env: p.EnvContent, &files.Override: p.OverrideContent} {
		if whole != nil {
			*text = *whole
		}
	}
	var err error
	if files.Compose, err = compose.ApplyEdits(files.Compose, p.Edits); err != nil {
		return files, fmt.Errorf("params.edits: %w", err)
	}
	if len(p.Env)+len(p.UnsetEnv) > 0 {
		if files.Env, err = compose.SetEnv(files.Env, p.Env, p.UnsetEnv); err != nil {
			return files, err
		}
	}
	for _, file := range ProjectFiles {
		text, original := file.In(&files), *file.In(&before)
		if *text, err = file.restore(m, *text, original); err != nil {
			return files, fmt.Errorf("%s: %w", file.Name, err)
		}
		// Arcane's JSON has already replaced such bytes, so writing would destroy them.
		if *text != original && strings.ContainsRune(original, utf8.RuneError) && strings.ContainsRune(*text, utf8.RuneError) {
			return files, fmt.Errorf("%s holds bytes that are not UTF-8, which a write would destroy; have it saved as UTF-8 first", file.Name)
		}
	}
	if strings.TrimSpace(files.Override) == "" && files.Override != before.Override {
		files.Override = ""
	}
	HideDotEnv(s, files.Env)
	return files, nil
}

var hasOverrides = arcane.By[bool]{arcane.V2: true}

// Edited returns the project's files with p applied.
func (st *Stack) Edited(p *EditParams) (history.Files, error) {
	if err := st.CheckRevision(p.Revision); err != nil {
		return history.Files{}, err
	}
	files, err := p.edit(st.Session, st.Current.Files)
	if err != nil {
		return files, st.InvalidFiles(err)
	}
	if files.Override != st.Current.Override && !hasOverrides.In(st.Dialect) {
		return files, arcane.Errorf(arcane.Unsupported, "Arcane %s has no override files", st.Dialect).WithHint("Arcane %s has. Put the settings in the compose file.", arcane.V2)
	}
	return files, nil
}

func (st *Stack) CheckRevision(revision string) error {
	if revision != "" && revision != RevisionOf(st.Session, st.Current.Files) {
		return arcane.Errorf(arcane.Conflict, "the files of project %s have changed since that revision", st.Name).
			Suggest("Nothing was changed. Make the edit on the files as they are now.", st.NextCall("project.compose"))
	}
	return nil
}

func (st *Stack) InvalidFiles(cause error) error {
	err := arcane.Errorf(arcane.InvalidParams, "%v", cause)
	if st.ID == "" {
		return err.WithHint("Nothing was saved. Correct the file, then call again.")
	}
	return err.Suggest("Nothing was saved. Look at the files, correct that, then try again.", st.NextCall("project.compose"))
}

// FileChanges is the masked difference between two versions of a project's files.
type FileChanges struct {
	Diff string `json:"diff,omitempty"`
	// These name the hidden values, which look the same before and after.
	HiddenChanged []string `json:"hiddenChanged,omitempty"`
	HiddenDropped []string `json:"hiddenDropped,omitempty"`

	Names []string
}

func compareFiles(s *op.Session, before, after history.Files) FileChanges {
	m := WithSecretsOf(WithSecretsOf(s.Mask, before), after)
	var changes FileChanges
	for _, file := range ProjectFiles {
		was, is := *file.In(&before), *file.In(&after)
		if was == is {
			continue
		}
		hidden := file.changes(m, was, is)
		changes.Names = append(changes.Names, file.Name)
		changes.Diff += compose.Diff(file.Name, file.mask(m, was), file.mask(m, is))
		changes.HiddenChanged = append(changes.HiddenChanged, hidden.Changed...)
		changes.HiddenDropped = append(changes.HiddenDropped, hidden.Dropped...)
	}
	return changes
}

// Rewrite returns the part of a change that replaces the project's files with after.
func (st *Stack) Rewrite(after Blueprint) (*op.Change, FileChanges, error) {
	change := &op.Change{Targets: st.Targets(st.Current, after), Risks: st.Takeover(after), Basis: RevisionOf(st.Session, st.Current.Files) + RevisionOf(st.Session, after.Files)}
	changes := compareFiles(st.Session, st.Current.Files, after.Files)
	if changes.Names == nil {
		return change, changes, nil
	}
	if after.Invalid != nil {
		return nil, changes, st.InvalidFiles(after.Invalid)
	}
	st.JudgeAccess(change, st.Current, after)
	if changes.HiddenDropped != nil {
		change.Risks = append(change.Risks, "it drops hidden values: "+strings.Join(changes.HiddenDropped, ", "))
	}
	return change, changes, nil
}
