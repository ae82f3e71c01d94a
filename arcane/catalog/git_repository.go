package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	listRepositoriesRoute = arcane.Route{arcane.V1: "GET /customize/git-repositories", arcane.V3: "GET /gitops/repositories"}
	createRepositoryRoute = arcane.Route{arcane.V1: "POST /customize/git-repositories", arcane.V3: "POST /gitops/repositories"}
	updateRepositoryRoute = arcane.Route{arcane.V1: "PUT /customize/git-repositories/{id}", arcane.V3: "PATCH /gitops/repositories/{id}"}
	deleteRepositoryRoute = arcane.Route{arcane.V1: "DELETE /customize/git-repositories/{id}", arcane.V3: "DELETE /gitops/repositories/{id}"}
	testRepositoryRoute   = arcane.Route{
		arcane.V1: "POST /customize/git-repositories/{id}/test?branch={branch}",
		arcane.V3: "POST /gitops/repositories/{id}?action=test&branch={branch}",
	}
)

func init() {
	stacks := Example{ID: "stacks"}
	register(
		list(Operation{Name: "git-repository.list", Summary: "List the Git repositories that GitOps can sync from.", Route: listRepositoriesRoute}, listRepositories),
		write(Operation{
			Name: "git-repository.create", Summary: "Add a Git repository.", Route: createRepositoryRoute,
			Example: Example{Params: `{"name":"stacks","url":"git://127.0.0.1/stacks"}`},
		}, createRepository),
		read(Operation{Name: "git-repository.get", Summary: "Show a Git repository.", ID: Required, Route: listRepositoriesRoute, Example: stacks}, getRepository),
		read(Operation{Name: "git-repository.test", Summary: "Check that Arcane can clone a repository.", ID: Required, Route: testRepositoryRoute, Example: stacks}, testRepository),
		write(Operation{
			Name: "git-repository.update", Summary: "Change a Git repository. What is left out stays.",
			ID: Required, Route: updateRepositoryRoute, Example: Example{ID: "stacks", Params: `{"description":"our stacks"}`},
		}, updateRepository),
		write(Operation{
			Name: "git-repository.delete", Summary: "Remove from Arcane a repository that no sync uses.",
			Class: Destroy, ID: Required, Route: deleteRepositoryRoute, Example: Example{ID: "stacks", Params: `{"confirm":true}`},
		}, deleteRepository),
	)
}

// A repository is Arcane's record of one Git repository, and its row.
type repository struct {
	named
	URL         string `json:"url"`
	AuthType    string `json:"authType"`
	Username    string `json:"username,omitempty"`
	Description string `json:"description,omitempty"`
	Enabled     bool   `json:"enabled"`
}

func (r repository) identity() (string, []string) { return r.ID, []string{r.Name} }
func (r repository) key() string                  { return r.Name + " " + r.ID }

func listRepositories(ctx context.Context, s *Session, _ string, _ noParams) ([]record[repository], error) {
	return getRecords[repository](ctx, s, listRepositoriesRoute.At(""))
}

func findRepository(ctx context.Context, s *Session, ref string) (record[repository], error) {
	return pickRecord[repository](ctx, s, "git-repository", ref, listRepositoriesRoute.At(""))
}

func getRepository(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	found, err := findRepository(ctx, s, ref)
	return detail{found.value, found.whole}, err
}

type branchParams struct {
	Branch string `json:"branch" doc:"a branch that must exist" max:"256"`
}

func (p *branchParams) check() error { return checkPath("branch", p.Branch) }

func testRepository(ctx context.Context, s *Session, ref string, p branchParams) (any, error) {
	found, err := findRepository(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	return probe(ctx, s, found.value.Name, testRepositoryRoute.At("", found.value.ID, p.Branch))
}

// repositoryParams is also the request's body.
type repositoryParams struct {
	Name        *string `json:"name,omitzero" doc:"the repository's name in Arcane" max:"100"`
	URL         *string `json:"url,omitzero" doc:"its URL, without a credential" max:"1000"`
	AuthType    *string `json:"authType,omitzero" doc:"by default, that of the credential given" enum:"none,http,ssh"`
	Username    *string `json:"username,omitzero" doc:"the user, for http" max:"256"`
	Token       *string `json:"token,omitzero" doc:"the password or token for http, as secret:NAME"`
	SSHKey      *string `json:"sshKey,omitzero" doc:"the private key for ssh, as secret:NAME"`
	HostKeys    *string `json:"sshHostKeyVerification,omitzero" doc:"how to treat an unknown SSH host" enum:"strict,accept_new"`
	Description *string `json:"description,omitzero" doc:"a note" max:"1000"`
	Enabled     *bool   `json:"enabled,omitzero" doc:"whether Arcane uses it"`
}

func (p *repositoryParams) check() error {
	if *p == (repositoryParams{}) {
		return errNothingToSet
	}
	// Git reads a bare word as a folder on Arcane's own disk.
	if p.URL != nil && !strings.Contains(*p.URL, "://") && !scpLike.MatchString(*p.URL) || addressOf(valueOr(p.URL, "")).scheme == "file" {
		return Named("git-repository.create").invalid("params.url must be like https://HOST/PATH or git@HOST:PATH")
	}
	return cmp.Or(checkLookupName(p.Name), checkAddress(p.URL))
}

func (p *repositoryParams) change(ctx context.Context, s *Session, old repository, route arcane.Route) (*Change, error) {
	shown := repository{
		named: named{valueOr(p.Name, old.Name), old.ID}, URL: valueOr(p.URL, old.URL), Username: valueOr(p.Username, old.Username),
		Description: valueOr(p.Description, old.Description), Enabled: valueOr(p.Enabled, old.Enabled),
	}
	if err := resolveSecrets(s, shown.URL, &p.Token, &p.SSHKey); err != nil {
		return nil, err
	}
	switch {
	case p.AuthType != nil:
	case p.SSHKey != nil:
		p.AuthType = new("ssh")
	case p.Token != nil:
		p.AuthType = new("http")
	case old.ID == "":
		p.AuthType = new("none")
	}
	shown.AuthType = valueOr(p.AuthType, old.AuthType)
	req := route.At("", old.ID).With(p)
	change := single(global("git-repository", old.ID, shown.Name), req, shown, "git-repository.list")
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) { return sendFor[repository](ctx, w, req) }
	if shown.Name == old.Name {
		return change, nil
	}
	all, err := getAll[repository](ctx, s.Arcane, listRepositoriesRoute.At(""))
	return change, cmp.Or(err, checkUnused("git-repository", shown.Name, all))
}

func createRepository(ctx context.Context, s *Session, _ string, p repositoryParams) (*Change, error) {
	if p.Name == nil || p.URL == nil {
		return nil, Named("git-repository.create").invalid("params.name and params.url are required")
	}
	return p.change(ctx, s, repository{Enabled: true}, createRepositoryRoute)
}

func updateRepository(ctx context.Context, s *Session, ref string, p repositoryParams) (*Change, error) {
	found, err := findRepository(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	old := found.value
	change, err := p.change(ctx, s, old, updateRepositoryRoute)
	if err != nil {
		return nil, err
	}
	if err := p.checkStoredCredential(old); err != nil || valueOr(p.URL, old.URL) == old.URL {
		return change, err
	}
	// Every sync from it will now deploy other files.
	change.Unjudged = filesFromGit
	syncs, err := syncsFrom(ctx, s, old)
	for _, each := range syncs {
		sync, err := openSyncOf(ctx, each.session, each.ID)
		if err != nil {
			return nil, err
		}
		change.Effects = append(change.Effects, Effect{Operation: "gitops.sync", Targets: sync.targets(), Extra: true})
		if sync.AutoSync {
			change.Effects = append(change.Effects, Effect{Operation: "project.redeploy"})
		}
	}
	return change, err
}

// checkStoredCredential covers a credential that is not in use too: Arcane keeps
// it, and does not say so, so turning its kind on is treated like a move.
func (p *repositoryParams) checkStoredCredential(old repository) error {
	kind := valueOr(p.AuthType, old.AuthType)
	param, given := "token", p.Token
	if kind == "ssh" {
		param, given = "sshKey", p.SSHKey
	}
	switch {
	case kind == "none":
		return nil
	case kind != old.AuthType:
		return checkMove("", &old.URL, param, given)
	}
	return checkMove(old.URL, p.URL, param, given)
}

// syncsFrom returns a repository's syncs in every environment that answers.
func syncsFrom(ctx context.Context, s *Session, r repository) ([]openSync, error) {
	answers, err := everywhere(ctx, s, func(ctx context.Context, s *Session) (used []openSync, err error) {
		syncs, err := allSyncs(ctx, s)
		for _, sync := range keep(syncs, func(g gitopsSync) bool { return g.RepositoryID == r.ID }) {
			used = append(used, openSync{gitopsSync: sync, session: s})
		}
		return used, err
	})
	var all []openSync
	for _, each := range answers {
		all = slices.Concat(all, each.value)
	}
	return all, err
}

func deleteRepository(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	found, err := findRepository(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	r := found.value
	syncs, err := syncsFrom(ctx, s, r) // Arcane refuses too, but gives no cause.
	if len(syncs) > 0 {
		return nil, arcane.Errorf(arcane.Conflict, "repository %s is in use by the sync %s", r.Name, syncs[0].Name).
			WithHint("Call %s first.", syncs[0].session.nextCall("gitops.delete", syncs[0].Name))
	}
	return single(global("git-repository", r.ID, r.Name), deleteRepositoryRoute.At("", r.ID), r.named, "git-repository.list"), err
}
