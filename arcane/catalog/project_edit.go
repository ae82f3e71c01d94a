package catalog

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
)

// editParams are the ways to change a project's files.
type editParams struct {
	Edits           []compose.Edit    `json:"edits" doc:"replacements in the compose file as project.compose shows it; each old must match once" max:"100"`
	Env             map[string]string `json:"env" doc:".env keys to set; the others stay"`
	UnsetEnv        []string          `json:"unsetEnv" doc:".env keys to remove"`
	ComposeContent  *string           `json:"composeContent" doc:"the whole compose file; a placeholder keeps the value that it hides"`
	EnvContent      *string           `json:"envContent" doc:"the whole .env file, likewise; \"\" empties it"`
	OverrideContent *string           `json:"overrideContent" doc:"the whole override file, likewise; \"\" removes it; needs Arcane 2"`
	Revision        string            `json:"revision" doc:"from project.compose; refuse if the files have changed since"`
}

func (p *editParams) isEmpty() bool {
	return len(p.Edits)+len(p.Env)+len(p.UnsetEnv) == 0 && p.ComposeContent == nil && p.EnvContent == nil && p.OverrideContent == nil
}

func (p *editParams) check() error {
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
func (p *editParams) edit(s *Session, before history.Files) (history.Files, error) {
	m := knowing(s.Mask, before)
	files := maskFiles(m, before)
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
	for _, file := range projectFiles {
		text, original := file.in(&files), *file.in(&before)
		if *text, err = file.restore(m, *text, original); err != nil {
			return files, fmt.Errorf("%s: %w", file.name, err)
		}
		// Arcane's JSON has already replaced such bytes, so writing would destroy them.
		if *text != original && strings.ContainsRune(original, utf8.RuneError) && strings.ContainsRune(*text, utf8.RuneError) {
			return files, fmt.Errorf("%s holds bytes that are not UTF-8, which a write would destroy; have it saved as UTF-8 first", file.name)
		}
	}
	if strings.TrimSpace(files.Override) == "" && files.Override != before.Override {
		files.Override = ""
	}
	hideDotEnv(s, files.Env)
	return files, nil
}

var hasOverrides = arcane.By[bool]{arcane.V2: true}

// edited returns the project's files with p applied.
func (st *stack) edited(p *editParams) (history.Files, error) {
	if err := st.checkRevision(p.Revision); err != nil {
		return history.Files{}, err
	}
	files, err := p.edit(st.session, st.now.Files)
	if err != nil {
		return files, st.invalidFiles(err)
	}
	if files.Override != st.now.Override && !hasOverrides.In(st.dialect) {
		return files, arcane.Errorf(arcane.Unsupported, "Arcane %s has no override files", st.dialect).WithHint("Arcane %s has. Put the settings in the compose file.", arcane.V2)
	}
	return files, nil
}

func (st *stack) checkRevision(revision string) error {
	if revision != "" && revision != revisionOf(st.session, st.now.Files) {
		return arcane.Errorf(arcane.Conflict, "the files of project %s have changed since that revision", st.Name).
			WithHint("Nothing was changed. Call %s, and make the edit on what it shows.", st.next("project.compose"))
	}
	return nil
}

func (st *stack) invalidFiles(cause error) error {
	err := arcane.Errorf(arcane.InvalidParams, "%v", cause)
	if st.ID == "" {
		return err.WithHint("Nothing was saved. Correct the file, then call again.")
	}
	return err.WithHint("Nothing was saved. Correct that, then call again; %s shows the files.", st.next("project.compose"))
}

// fileChanges is the masked difference between two versions of a project's files.
type fileChanges struct {
	Diff string `json:"diff,omitempty"`
	// These name the hidden values, which look the same before and after.
	HiddenChanged []string `json:"hiddenChanged,omitempty"`
	HiddenDropped []string `json:"hiddenDropped,omitempty"`

	names []string
}

func compareFiles(s *Session, before, after history.Files) fileChanges {
	m := knowing(knowing(s.Mask, before), after)
	var changes fileChanges
	for _, file := range projectFiles {
		was, is := *file.in(&before), *file.in(&after)
		if was == is {
			continue
		}
		hidden := file.changes(m, was, is)
		changes.names = append(changes.names, file.name)
		changes.Diff += compose.Diff(file.name, file.mask(m, was), file.mask(m, is))
		changes.HiddenChanged = append(changes.HiddenChanged, hidden.Changed...)
		changes.HiddenDropped = append(changes.HiddenDropped, hidden.Dropped...)
	}
	return changes
}

// rewrite returns the part of a change that replaces the project's files with after.
func (st *stack) rewrite(after blueprint) (*Change, fileChanges, error) {
	change := &Change{Targets: st.reach(st.now, after), Risks: st.takeover(after), Basis: revisionOf(st.session, st.now.Files) + revisionOf(st.session, after.Files)}
	changes := compareFiles(st.session, st.now.Files, after.Files)
	if changes.names == nil {
		return change, changes, nil
	}
	if after.invalid != nil {
		return nil, changes, st.invalidFiles(after.invalid)
	}
	st.judgeAccess(change, st.now, after)
	if changes.HiddenDropped != nil {
		change.Risks = append(change.Risks, "it drops hidden values: "+strings.Join(changes.HiddenDropped, ", "))
	}
	return change, changes, nil
}
