package catalog

import (
	"cmp"
	"context"
	"slices"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	createSyncRoute = renamed("POST", "/gitops-syncs", "/gitops/syncs")
	updateSyncRoute = arcane.Route{arcane.V1: "PUT /environments/{env}/gitops-syncs/{id}", arcane.V3: "PATCH /agents/{env}/gitops/syncs/{id}"}
	deleteSyncRoute = renamed("DELETE", "/gitops-syncs/{id}", "/gitops/syncs/{id}")
	runSyncRoute    = renamed("POST", "/gitops-syncs/{id}/sync", "/gitops/syncs/{id}?action=sync")
)

const filesFromGit = "the files come from Git, unseen"

// An openSync is a sync as a write finds it. Its stack is nil until it has made a project.
type openSync struct {
	gitopsSync
	session *Session
	stack   *stack
}

func openSyncOf(ctx context.Context, s *Session, ref string) (openSync, error) {
	found, err := findSync(ctx, s, ref)
	sync := openSync{gitopsSync: found.value, session: s}
	if err != nil || sync.ProjectID == "" {
		return sync, err
	}
	if sync.stack, err = openStack(ctx, s, sync.ProjectID); arcane.Is(err, arcane.NotFound) {
		err = nil // The next sync makes it again.
	}
	return sync, err
}

func (g openSync) targets() []Target {
	targets := []Target{g.session.target("gitops", g.ID, g.Name, ""), g.session.target("project", g.ProjectID, g.ProjectName, composeName(g.ProjectName))}
	if g.stack != nil {
		targets = append(targets, g.stack.reach(g.stack.now)...)
	}
	return targets
}

// syncParams is also the request's body. It lacks the pre-deploy settings, which run scripts.
type syncParams struct {
	Name          *string `json:"name,omitzero" doc:"the sync's name" max:"100"`
	RepositoryID  *string `json:"repositoryId,omitzero" doc:"the repository's name or id" max:"512"`
	Branch        *string `json:"branch,omitzero" doc:"the branch" max:"256"`
	ComposePath   *string `json:"composePath,omitzero" doc:"the compose file's path in the repository"`
	ProjectName   *string `json:"projectName,omitzero" doc:"the project's name; by default the sync's" max:"100"`
	AutoSync      *bool   `json:"autoSync,omitzero" doc:"sync, and redeploy, without being asked"`
	SyncInterval  *int    `json:"syncInterval,omitzero" doc:"minutes between those syncs" min:"1"`
	SyncDirectory *bool   `json:"syncDirectory,omitzero" doc:"copy the compose file's whole folder"`
}

func (p *syncParams) check() error {
	if *p == (syncParams{}) {
		return errNothingToSet
	}
	return cmp.Or(checkLookupName(p.Name), checkPath("branch", valueOr(p.Branch, "")), checkPath("composePath", valueOr(p.ComposePath, "")))
}

// change makes p the request for a sync, which has no id when it is new.
func (p syncParams) change(ctx context.Context, old openSync, route arcane.Route) (*Change, error) {
	s, next := old.session, old
	if p.RepositoryID != nil {
		found, err := findRepository(ctx, s, *p.RepositoryID)
		if err != nil {
			return nil, err
		}
		p.RepositoryID, next.RepositoryID, next.Repository.Name = &found.value.ID, found.value.ID, found.value.Name
	}
	next.Name, next.Branch, next.ComposePath = valueOr(p.Name, old.Name), valueOr(p.Branch, old.Branch), valueOr(p.ComposePath, old.ComposePath)
	next.AutoSync, next.SyncInterval = valueOr(p.AutoSync, old.AutoSync), valueOr(p.SyncInterval, old.SyncInterval)
	next.ProjectName, next.SyncDirectory = cmp.Or(valueOr(p.ProjectName, old.ProjectName), next.Name), valueOr(p.SyncDirectory, old.SyncDirectory)
	if err := next.checkNames(ctx, old); err != nil {
		return nil, err
	}

	req := route.At(s.Env.ID, old.ID).With(p)
	change := &Change{Targets: slices.Concat(old.targets(), next.targets()), Preview: next.detail(), Requests: []arcane.Request{req}, Settle: s.nextCall("gitops.list", "")}
	change.Targets = keep(change.Targets, func(t Target) bool { return t.Name != "" })
	newSource := next.RepositoryID != old.RepositoryID || next.Branch != old.Branch || next.ComposePath != old.ComposePath || next.SyncDirectory != old.SyncDirectory
	if newSource || next.AutoSync && !old.AutoSync {
		change.Unjudged = filesFromGit
		if next.AutoSync {
			change.Effects = []Effect{{Operation: "gitops.sync", Targets: change.Targets, Extra: true}, {Operation: "project.redeploy"}}
		}
	}
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		saved, err := sendFor[gitopsSync](ctx, w, req)
		out := saved.detail()
		if err != nil || old.ID != "" {
			return out, err
		}
		if saved.LastStatus == "failed" {
			return nil, arcane.Errorf(arcane.UpstreamError, "the sync %s was saved, but its first run failed: %s", saved.Name, saved.LastError).
				WithHint("Correct it with %s and sync again, or remove it with gitops.delete.", s.nextCall("gitops.update", saved.Name))
		}
		out.Hint = "Nothing runs yet. Call " + s.nextCall("project.up", saved.ProjectName)
		return out, nil
	}
	return change, nil
}

// checkNames refuses a twin of another sync, and a project that would share another's containers.
func (g openSync) checkNames(ctx context.Context, old openSync) error {
	s := g.session
	if g.Name != old.Name {
		syncs, err := allSyncs(ctx, s)
		if err := cmp.Or(err, checkUnused("gitops", g.Name, syncs)); err != nil {
			return err
		}
	}
	if g.ProjectName == old.ProjectName {
		return nil
	}
	if err := checkProjectName(g.ProjectName); err != nil {
		return arcane.Errorf(arcane.InvalidParams, "%v", err).WithHint("Set params.projectName.")
	}
	projects, err := allProjects(ctx, s)
	return cmp.Or(err, checkUnused("project", composeName(g.ProjectName), projects))
}

func createSync(ctx context.Context, s *Session, _ string, p syncParams) (*Change, error) {
	if p.Name == nil || p.RepositoryID == nil {
		return nil, Named("gitops.create").invalid("params.name and params.repositoryId are required")
	}
	p.Branch, p.ComposePath, p.AutoSync = cmp.Or(p.Branch, new("main")), cmp.Or(p.ComposePath, new("compose.yaml")), cmp.Or(p.AutoSync, new(false))
	return p.change(ctx, openSync{session: s}, createSyncRoute)
}

func updateSync(ctx context.Context, s *Session, ref string, p syncParams) (*Change, error) {
	sync, err := openSyncOf(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	return p.change(ctx, sync, updateSyncRoute)
}

func deleteSync(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	sync, err := openSyncOf(ctx, s, ref)
	change := single(Target{}, deleteSyncRoute.At(s.Env.ID, sync.ID), struct {
		named
		Project string `json:"keepsProject"`
	}{named{sync.Name, sync.ID}, sync.ProjectName}, s.nextCall("gitops.list", ""))
	change.Targets = sync.targets()
	return change, err
}

type syncedProject struct {
	deployedProject
	Commit string `json:"commit,omitempty"`
}

func runSync(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	sync, err := openSyncOf(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	req := runSyncRoute.At(s.Env.ID, sync.ID)
	preview := struct {
		syncRow
		MayRecreate []string `json:"recreatesIfChanged,omitempty"`
	}{syncRow: sync.row()}
	change := &Change{Targets: sync.targets(), Unjudged: filesFromGit, Requests: []arcane.Request{req}, Settle: s.nextCall("gitops.status", sync.Name)}
	if st := sync.stack; st != nil && st.isActive() {
		preview.MayRecreate, change.Effects = containerNames(st.containers), []Effect{{Operation: "project.redeploy", Targets: change.Targets}}
	}
	change.Preview = preview
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) { return sync.run(ctx, w, req) }
	return change, nil
}

// run does not take Arcane's word: its failure has no cause, and its success covers a failed redeploy.
func (g openSync) run(ctx context.Context, w *arcane.Writer, req arcane.Request) (syncedProject, error) {
	s := g.session
	result, verdict := sendFor[struct {
		Success bool   `json:"success"`
		Error   string `json:"error"`
	}](ctx, w, req)
	if verdict == nil && !result.Success {
		verdict = arcane.Failure(result.Error)
	}
	after, _ := arcane.Get[gitopsSync](ctx, s.Arcane, syncStatusRoute.At(s.Env.ID, g.ID)) // The verdict stands without it.
	if after.LastStatus == "failed" && (verdict == nil || arcane.Is(verdict, arcane.UpstreamError)) {
		verdict = arcane.Failure("the sync failed: " + after.LastError)
	}
	out := syncedProject{deployedProject{Name: g.ProjectName}, after.last().Commit}
	if g.stack == nil || !g.stack.isActive() {
		out.Hint = "The files are up to date, and nothing runs. Call " + s.nextCall("project.up", g.ProjectName)
		return out, verdict
	}
	text, err := readProjectText(ctx, s, g.stack.ID)
	if err != nil {
		out.Warning = g.stack.unobserved(err)
		return out, verdict
	}
	out.deployedProject, err = g.stack.conclude(ctx, g.stack.redraw(text.Files), verdict)
	return out, err
}
