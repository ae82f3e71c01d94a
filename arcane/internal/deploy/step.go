package deploy

import (
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// A Step is a backup that an Apply makes first.
type Step struct {
	// These go into the preview. Restores is what TakeBack would overwrite.
	BacksUp, LeftOut, Restores, Restarts, Pulls []string

	Effects  []op.Effect
	Requests []arcane.Request
	// Run returns the ids of the backups that it made, also when it fails.
	Run func(ctx context.Context, w *arcane.Writer) (ids []string, err error)
	// Warning says in whole sentences how the backup falls short, if it does.
	Warning func() string
	// Restore returns the call that restores the backup, once it has been made.
	Restore func() *arcane.NextCall
	// TakeBack, if set, runs when a deployed change has failed. It stops the project, puts
	// the data back, and calls goBack for the rest. It returns the id of the backup of what it overwrote.
	TakeBack func(ctx context.Context, w *arcane.Writer, goBack func() error) (safetyID string, err error)
}

func (a *Apply) takesDataBack() bool { return a.First != nil && a.First.TakeBack != nil }

// describeStep adds the backup to a preview.
func (a *Apply) describeStep(preview *ApplyPreview) {
	if step := a.First; step != nil {
		preview.BacksUp, preview.NotBackedUp, preview.Restores = step.BacksUp, step.LeftOut, step.Restores
		preview.Restarts, preview.Pulls = op.Distinct(slices.Concat(preview.Restarts, step.Restarts)), op.Distinct(slices.Concat(preview.Pulls, step.Pulls))
		preview.Warnings = op.Distinct(append(preview.Warnings, step.Warning()))
	}
}

func (a *Apply) stepWarning() string {
	if a.First == nil {
		return ""
	}
	return a.First.Warning()
}

// retreat is goBack, with the data first if that was asked for.
func (a *Apply) retreat(ctx context.Context, w *arcane.Writer) (left retreat, err error) {
	if !a.deployed || !a.takesDataBack() {
		return a.goBack(ctx, w)
	}
	a.safetyID, err = a.First.TakeBack(ctx, w, func() (err error) {
		a.dataIsBack = true
		left, err = a.goBack(ctx, w)
		return err
	})
	return left, err
}

// withBackups adds to a failure what became of the data. If the change may have
// written to it, and it has not been put back, the call that would is the next one.
func (a *Apply) withBackups(failure *arcane.Error) *arcane.Error {
	if len(a.backups) == 0 {
		return failure
	}
	failure = failure.With("backupIds", a.backups)
	if a.safetyID != "" {
		failure = failure.With("safetyBackupId", a.safetyID)
	}
	switch {
	case a.dataIsBack:
		return failure.With("dataRestored", true)
	case !a.deployed:
		return failure
	case failure.Code == arcane.OutcomeUnknown:
		return failure.With("restoreData", a.First.Restore())
	}
	return failure.Suggest(strings.TrimSuffix(failure.Hint, ".")+". If the change has harmed the data, restore the backup.", a.First.Restore())
}
