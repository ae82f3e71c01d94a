package backup

import (
	"context"
	"slices"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/deploy"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

// FirstParams is the param of a deploy that does not go back by itself.
type FirstParams struct {
	Backup *bool `json:"backup" doc:"first take a set; by default when a project with data gets another image"`
}

// Care are the params of a change that goes back when it fails.
type Care struct {
	FirstParams
	RestoreData *bool `json:"restoreData" doc:"if the change fails, put the set's data back too; on by default, and true always takes a set"`
}

func isTrue(flag *bool) bool  { return flag != nil && *flag }
func isFalse(flag *bool) bool { return flag != nil && !*flag }

// IsOff reports whether the caller has asked for no backup.
func (p FirstParams) IsOff() bool { return isFalse(p.Backup) }

// RestoresData reports whether a change that has taken a set gets its data back when it fails.
func (c Care) RestoresData() bool {
	return isTrue(c.RestoreData) || !c.IsOff() && !isFalse(c.RestoreData)
}

// Protect has a deploy take a set first, if it was asked to, or if a project with data gets another image.
func (p FirstParams) Protect(ctx context.Context, plan *deploy.Plan, change *op.Change) error {
	return Care{p, new(false)}.Protect(ctx, plan, change)
}

// Protect is like that of FirstParams, and also gives the plan the way back for the data.
func (c Care) Protect(ctx context.Context, plan *deploy.Plan, change *op.Change) error {
	st, always := plan.Stack, isTrue(c.Backup) || isTrue(c.RestoreData)
	changing := plan.ChangingServices()
	if plan.Intent.Unseen {
		changing = st.Current.Deployed()
	}
	if !always && (c.IsOff() || len(changing) == 0) {
		return nil
	}
	if !always && !slices.ContainsFunc(findMounts(st.Containers, st.Current.Model, ""), (*mount).isData) {
		return nil
	}
	operation := plan.Intent.Operation
	// Measuring runs a helper, which a call that the rules refuse anyway must not bring about.
	if err := st.Session.Caller.Refusal(operation, change); err != nil {
		return err
	}
	options := Options{Label: "before " + operation, RoomToGoBack: c.RestoresData(), Suspect: operation == "project.rollback"}
	if choice := plan.Intent.To.Model.Backup; len(choice.Include)+len(choice.Exclude) > 0 {
		options.Choice = &choice
	}
	draft, err := NewDraft(ctx, st, options)
	if err != nil {
		return err
	}
	if err := draft.Measure(ctx); err != nil {
		return client.AsError(err).WithHint("%s To go on without a backup, set params.backup to false.", client.AsError(err).Hint)
	}
	if len(changing) == 0 {
		changing = st.Current.Deployed()
	}
	if err := draft.CheckChosen(servicesAtStake(st, changing)); err != nil {
		return err
	}
	data := Place(st, Set{Parts: draft.Parts()}.withoutFiles(), Contents{}).without(plan.Intent.Retired)
	saved := op.Filter(namesOf(draft.parts()), func(name string) bool { return name != projectFilesName })
	view := &plan.Outlook
	for _, m := range op.Filter(draft.mounts, func(m *mount) bool { return m.leftOut != "" && m.isData() }) {
		view.NotBackedUp = append(view.NotBackedUp, m.Name+": "+m.leftOut)
	}
	if len(saved) == 0 && !always {
		return nil
	}
	when := op.IfChanged
	if always || plan.Intent.Unseen {
		when = op.Always
	}
	steps, err := draft.Describe(ctx, op.InterruptsContainer, when)
	if err != nil {
		return err
	}
	change.Add(steps...)
	view.Warnings = op.Distinct(append(view.Warnings, draft.Warning()))

	first := &earlierSet{st: st, operation: operation, retired: plan.Intent.Retired, leaveStopped: true}
	plan.Guard = &deploy.Guard{Warning: draft.Warning, IsSmall: draft.isSmall(), Taking: op.BacksUpProject.Named(saved...).If(when)}
	plan.Guard.Take = func(ctx context.Context, w *client.Writer, k *helper.Work) (string, []inventory.ContainerSummary, error) {
		set, err := draft.Take(ctx, w, k)
		first.id = set.ID
		return set.ID, draft.Stops(), err
	}
	if !c.RestoresData() {
		return nil
	}
	overwritten, err := data.Stakeholders(ctx)
	change.Add(data.Sparing().If(op.OnFailure))
	if len(data.Names()) == 0 {
		return err
	}
	plan.Guard.WayBack = &deploy.Restore{Step: op.RestoresProject.On(overwritten...).If(op.OnFailure).Noting("the data goes back to how it was just before the change"), PutBack: first.putBack}
	plan.Guard.WayBack.Names = data.Names()
	// Putting the data back stops the whole project.
	running := op.Filter(st.Containers, inventory.ContainerSummary.IsActive)
	untold := op.Filter(running, func(c inventory.ContainerSummary) bool {
		return !plan.Intent.To.Deploys(c.Labels.Service) || c.Labels.IsOneOff()
	})
	change.Add(
		op.Verb{Key: "restartsIfChanged"}.On(st.TargetsOf(running)...).If(op.OnFailure),
		op.InterruptsContainer.Own().On(st.TargetsOf(untold)...).If(op.OnFailure),
	)
	return err
}

// isData reports whether a service may keep data in the mount.
func (m *mount) isData() bool {
	return m.written && m.Kind != ProjectFiles && m.barred() == "" && m.leftOut != isSocket
}

// servicesAtStake adds to the services that change those whose data they may rewrite: what they depend on, and the databases.
func servicesAtStake(st *project.Stack, changing []string) []string {
	names := slices.Clone(changing)
	for _, service := range st.Current.DeployedServices() {
		if _, isDatabase := inventory.DatabaseOf(service.Image); isDatabase {
			names = append(names, service.Name)
		}
		if slices.Contains(changing, service.Name) {
			for other := range service.DependsOn {
				names = append(names, other)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (set Set) withoutFiles() Set {
	set.Parts = op.Filter(set.Parts, func(part Part) bool { return part.Kind != ProjectFiles })
	return set
}

// An earlierSet is one whose data a change puts back.
type earlierSet struct {
	st            *project.Stack
	operation, id string
	// retired is the source of a part that the change has not touched.
	retired string
	// leaveStopped is for a caller that deploys whatever happens, so that a version which has failed is not started again.
	leaveStopped bool
}

// putBack first takes a safety set, since the services may have taken in real data after the backup.
func (e *earlierSet) putBack(ctx context.Context, w *client.Writer, k *helper.Work) (done deploy.Restoration, err error) {
	st, err := project.Open(ctx, e.st.Session, e.st.ID)
	if err != nil {
		return done, err
	}
	setList, placement, err := e.place(ctx, st)
	if err != nil {
		return done, err
	}
	if err := setList.Verify(ctx, w, k, placement.set); err != nil {
		return done, err
	}
	if err := placement.Prepare(ctx, w, k, st.Path, false); err != nil {
		return done, err
	}
	safety, err := NewDraft(ctx, st, Options{Safety: true, Label: "after a failed " + e.operation, Overwritten: placement.Parts})
	if err != nil {
		return done, err
	}
	taken, err := safety.Take(ctx, w, k)
	if err != nil {
		if e.leaveStopped {
			k.LeaveStopped()
		}
		return done, err
	}
	done.SafetyID, setList.Sets = taken.ID, append(setList.Sets, taken)
	setList.Remember()
	k.NoteSafetySet(taken.ID)
	if err := k.Overwrite(st.NextCall("project.restore").With(Params{BackupID: e.id}), placement.Sources()...); err != nil {
		return done, err
	}
	if err := placement.Unpack(ctx, w, k, st.Path, false); err != nil {
		return done, err
	}
	done.Restored, done.NotRestored = placement.data(), placement.otherData(e.st)
	return done, nil
}

func (e *earlierSet) place(ctx context.Context, st *project.Stack) (*SetList, *Placement, error) {
	setList, err := ListSetsOf(ctx, st.Session, st.Project)
	if err != nil {
		return nil, nil, err
	}
	set, contents, err := setList.Open(ctx, e.id)
	if err != nil {
		return nil, nil, err
	}
	set, contents = Renamed(set, contents, st.Current)
	return setList, Place(st, set, contents).without(e.retired), nil
}

// data names what the placement overwrites, but for the project's files.
// An anonymous volume has the name that it had in the set.
func (p *Placement) data() (names []string) {
	for _, at := range op.Filter(p.overwritten(), func(at *place) bool { return at.Kind != ProjectFiles }) {
		names = append(names, p.set.Parts[at.index].Name)
	}
	return names
}

// Sparing returns the step that tells which of the set's data stays as it is.
func (p *Placement) Sparing() op.Step {
	return op.Verb{Says: "does not put back", Harm: op.Edits}.Named(p.Shared()...).Noting("others write there too")
}

// Loss tells a person what overwriting with the placement's set costs.
func (p *Placement) Loss() string {
	return "the backup is " + Age(p.set.Created) + " old, and all that was written since is deleted, after a safety copy"
}

// otherData names, with the reason, what a project wrote to and the placement does not bring back.
func (p *Placement) otherData(st *project.Stack) (names []string) {
	for _, item := range p.LeftAlone() {
		names = append(names, item.Name+": "+item.Reason)
	}
	folder := st.HostFolder()
	for _, m := range op.Filter(findMounts(st.Containers, st.Current.Model, folder), (*mount).isData) {
		inSet := slices.ContainsFunc(p.set.Parts, func(part Part) bool {
			return part.Name == m.Name || part.Kind == Folder && m.isPath() && helper.Within(m.source(folder), part.source(folder))
		})
		if !inSet {
			names = append(names, m.Name+": it is not in the backup")
		}
	}
	return names
}

// Rollback completes an apply that takes a project back to before an entry of its history. For a change that
// failed or was cut short, and was to get its data back, that includes the data. After one that worked, the data is newer and stays.
func Rollback(ctx context.Context, a *deploy.Apply, care Care) (*op.Change, error) {
	st := a.Stack
	a.Protect = care.Protect
	owesData, err := owesData(st, *a.Restores)
	if err != nil {
		return nil, err
	}
	if !owesData || isFalse(care.RestoreData) {
		change, err := a.Prepare(ctx)
		if err == nil && !a.UndoesMigration() && slices.ContainsFunc(findMounts(st.Containers, st.Current.Model, ""), (*mount).isData) {
			change.Add(op.Verb{Says: "does not take back the data of", Noun: "project", Harm: op.Edits}.Named(st.Name))
		}
		return change, err
	}
	source := earlierSet{st: st, operation: a.Restores.Operation, id: a.Restores.BackupID}
	_, placement, err := source.place(ctx, st)
	if err != nil {
		return nil, client.AsError(err).WithHint("To go back without the data, set params.restoreData to false.")
	}
	a.Protect = func(ctx context.Context, _ *deploy.Plan, change *op.Change) error {
		overwritten, err := placement.Stakeholders(ctx)
		running := st.TargetsOf(op.Filter(st.Containers, inventory.ContainerSummary.IsActive))
		change.Add(op.StopsContainer.Under("restarts").On(running...), op.BacksUpProject.Implied().Named(placement.data()...))
		a.Data.Step = op.RestoresProject.On(overwritten...).Noting(placement.Loss())
		a.Data.Names = placement.data()
		return err
	}
	a.Data = &deploy.Restore{PutBack: source.putBack}
	return a.Prepare(ctx)
}

// owesData reports whether an entry was to put its set back and has not, with no change having worked since.
func owesData(st *project.Stack, entry project.HistoryEntry) (bool, error) {
	entries, err := project.HistoryOf(st.Session, st.ID)
	workedSince := slices.ContainsFunc(entries, func(later project.HistoryEntry) bool {
		return later.Number > entry.Number && later.Outcome == project.Done
	})
	return entry.TakesDataBack && (entry.Outcome == project.Unfinished || entry.Outcome == project.Failed) && !workedSince, err
}

// DataOf returns the volumes and the host's folders that containers may keep data in.
func DataOf(containers []inventory.ContainerSummary) (volumes, folders []string) {
	for _, m := range op.Filter(findMounts(containers, compose.Project{}, ""), (*mount).isData) {
		if m.Kind == Volume {
			volumes = append(volumes, m.Name)
		} else {
			folders = append(folders, m.Name)
		}
	}
	return volumes, folders
}
