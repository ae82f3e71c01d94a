package gitops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/deploy"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

const backupMode = "backup"

type runSyncParams struct {
	Commit string `json:"commit" doc:"deploy only if the branch is at this commit; the project is stopped while that is found out" max:"64"`
}

func (p *runSyncParams) Check() error {
	if matches, _ := regexp.MatchString(`^([0-9a-f]{7,})?$`, p.Commit); !matches {
		return errors.New("params.commit must be at least 7 hexadecimal digits, in lower case")
	}
	return nil
}

// syncSource is what consent to a sync binds to. Arcane tells neither the content of
// a branch nor its commit before it has synced, only the names and sizes of its files.
type syncSource struct {
	URL           string `json:"url,omitempty"`
	ComposePath   string `json:"composePath"`
	SyncDirectory bool   `json:"syncDirectory,omitzero"`
	FromCommit    string `json:"fromCommit,omitempty"`
	ToCommit      string `json:"toCommit,omitempty"`
	// Incoming lists the files that the branch holds now.
	Incoming []string `json:"incoming,omitempty"`
}

type syncPreview struct {
	syncRow
	syncSource
	*deploy.Preview
	Unforeseen string `json:"unforeseen,omitempty"`
}

type syncedProject struct {
	deploy.Result
	Commit string `json:"commit,omitempty"`
}

func runSync(ctx context.Context, s *op.Session, ref string, p runSyncParams) (*op.Change, error) {
	sync, err := openSyncOf(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	change := &op.Change{Targets: sync.targets(), Requests: []arcane.Request{sync.request()}, FindOut: s.NextCall("gitops.status", sync.Name)}
	preview := &syncPreview{syncRow: syncRowOf(sync.Sync), syncSource: syncSource{
		URL: sync.Repository.URL, ComposePath: sync.ComposePath, SyncDirectory: sync.SyncDirectory, FromCommit: lastSyncOf(sync.Sync).Commit, ToCommit: p.Commit,
	}}
	change.Preview = preview
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) { return sync.runIdle(ctx, w, p.Commit) }
	if sync.Mode == backupMode {
		if p.Commit != "" {
			return nil, s.Invalid("sync %s is in backup mode and pushes to Git, so params.commit has no meaning", sync.Name)
		}
		change.Risks = []string{"this sync is in backup mode: it fetches nothing, and pushes the project's files to " + sync.Branch + " in Git"}
		if sync.stack != nil {
			change.Basis = sync.stack.Current.Basis(s)
		}
		return change, nil
	}

	change.Unjudged = filesFromGit
	preview.Incoming, change.Basis = sync.incoming(ctx)
	if st := sync.stack; st != nil && (st.IsActive() || sync.AlwaysRedeploys) {
		err = (&syncDeploy{openSync: sync, commit: p.Commit}).prepare(ctx, change, preview)
	}
	return change, err
}

func (g openSync) request() arcane.Request { return runSyncRoute.At(g.session.Env.ID, g.ID) }

// incoming lists the files that a sync would fetch, the first few for a preview and all as a digest.
// If the branch cannot be listed the sync will fail too, and then says why.
func (g openSync) incoming(ctx context.Context) (shown []string, digest string) {
	const maxShown, cloneTime = 20, 2 * time.Minute
	s, folder := g.session, strings.TrimPrefix(path.Dir("/"+g.ComposePath), "/")
	listing, _ := arcane.Get[struct {
		Files []inventory.FileRow `json:"files"`
	}](ctx, s.Arcane, syncFilesRoute.At(s.Env.ID, g.ID, folder).Within(cloneTime))
	var all []string
	for _, file := range listing.Files {
		if file.Type != "file" && g.SyncDirectory {
			all = append(all, file.Name+"/")
		} else if g.SyncDirectory || file.Name == path.Base(g.ComposePath) || file.Name == ".env" {
			all = append(all, fmt.Sprintf("%s (%d bytes)", file.Name, file.Size))
		}
	}
	slices.Sort(all)
	return all[:min(len(all), maxShown)], s.Caller.Revision(append([]string{g.RepositoryID, g.Repository.URL, g.Branch, g.ComposePath, g.LastCommit}, all...)...)
}

// fetch has Arcane sync, and returns the sync as it is then. Arcane's failure has no cause, which only that record tells.
func (g openSync) fetch(ctx context.Context, w *arcane.Writer) (after inventory.Sync, verdict error) {
	result, verdict := op.SendFor[struct {
		Success bool   `json:"success"`
		Error   string `json:"error"`
	}](ctx, w, g.request())
	if verdict == nil && !result.Success {
		verdict = arcane.Failure(result.Error)
	}
	found, _ := findSync(ctx, g.session, g.ID) // The verdict stands without it.
	if after = found.Value; after.LastStatus == "failed" && (verdict == nil || arcane.Is(verdict, arcane.UpstreamError)) {
		verdict = arcane.Failure("the sync failed: " + after.LastError)
	}
	return after, verdict
}

func (g openSync) checkCommit(after inventory.Sync, wanted string) error {
	if strings.HasPrefix(after.LastCommit, wanted) {
		return nil
	}
	return arcane.Errorf(arcane.Conflict, "branch %s is at commit %s, not %s", g.Branch, lastSyncOf(after).Commit, wanted).
		Suggest("Its files were fetched, and not deployed. Look at them before you sync again.", g.session.NextCall("project.compose", g.ProjectName))
}

// runIdle is a sync that deploys nothing.
func (g openSync) runIdle(ctx context.Context, w *arcane.Writer, commit string) (syncedProject, error) {
	after, err := g.fetch(ctx, w)
	out := syncedProject{deploy.Result{Name: g.ProjectName}, lastSyncOf(after).Commit}
	if g.Mode == backupMode {
		out.Hint = "The project's files were pushed to Git. Nothing on the host changed."
		return out, err
	}
	out.Suggest("The files are up to date, and nothing runs.", g.session.NextCall("project.up", g.ProjectName))
	return out, cmp.Or(err, g.checkCommit(after, commit))
}
