package catalog

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
)

var projectFilesRoute = onHost("GET", "/projects/{id}/compose")

// projectText is Arcane's record of a project with its files, unmasked.
type projectText struct {
	projectSummary
	history.Files
	Resolved []struct {
		Environment map[string]string `json:"environment"`
	} `json:"services"`
}

// readProjectText reads a project's files, and has the call mask their secrets.
func readProjectText(ctx context.Context, s *Session, id string) (projectText, error) {
	text, err := arcane.Get[projectText](ctx, s.Arcane, projectFilesRoute.At(s.Env.ID, id))
	hideDotEnv(s, text.Env)
	for _, service := range text.Resolved {
		hideValues(s, service.Environment)
	}
	return text, err
}

func hideDotEnv(s *Session, text string) {
	values, _ := compose.ParseEnv(text) // A broken file deploys nothing, so nothing repeats it.
	hideValues(s, values)
}

func hideValues(s *Session, values map[string]string) {
	entries := make([]string, 0, len(values))
	for key, value := range values {
		entries = append(entries, key+"="+value)
	}
	s.Caller.Hide(entries)
}

// A blueprint is one version of a project's files, and what they would deploy.
type blueprint struct {
	history.Files
	source compose.Files
	// model holds only the name when the files are invalid.
	model   compose.Project
	invalid error
}

// declaredNameWins says whether a compose file's own name: replaces the project's.
var declaredNameWins = arcane.By[bool]{arcane.V2: true}

func newBlueprint(d arcane.Dialect, name, dir string, files history.Files) blueprint {
	b := blueprint{Files: files, source: compose.Files{
		Name: name, Dir: dir, Compose: files.Compose, Override: files.Override, Env: files.Env, DeclaredNameWins: declaredNameWins.In(d),
	}}
	model, err := compose.Load(b.source)
	if err != nil {
		model = &compose.Project{Name: composeName(name), Partial: true}
	}
	b.model, b.invalid = *model, err
	return b
}

// names returns the Compose name that the files deploy under, and those that
// another Arcane version or the compose command would take from them.
func (b blueprint) names() []string {
	env, _ := compose.ParseEnv(b.Env)
	return distinct([]string{b.model.Name, composeName(b.source.Name), b.model.DeclaredName, composeName(env["COMPOSE_PROJECT_NAME"])})
}

func (b blueprint) service(name string) (compose.Service, bool) {
	i := slices.IndexFunc(b.model.Services, func(service compose.Service) bool { return service.Name == name })
	if i < 0 {
		return compose.Service{}, false
	}
	return b.model.Services[i], true
}

// deployed returns the names of the services that a deploy starts. Arcane activates no profile.
func (b blueprint) deployed() []string {
	var names []string
	for _, service := range b.model.Services {
		if len(service.Profiles) == 0 && service.Replicas > 0 {
			names = append(names, service.Name)
		}
	}
	return names
}

// A stack is a project as a write finds it, with the host around it.
type stack struct {
	projectSummary
	now blueprint
	// containers are the project's own.
	containers []containerSummary

	session *Session
	dialect arcane.Dialect
	host    struct {
		projects   []projectSummary
		containers []containerSummary
		volumes    []volume
	}
}

// openStack holds the project that ref names, and only then reads what a write depends on.
func openStack(ctx context.Context, s *Session, ref string) (*stack, error) {
	projects, err := allProjects(ctx, s)
	if err != nil {
		return nil, err
	}
	found, err := pick("project", ref, projects)
	if err != nil {
		return nil, err
	}
	return stackOf(ctx, s, projects, found)
}

// stackOf is openStack for one of projects, or with no id for a project that is yet to be made.
func stackOf(ctx context.Context, s *Session, projects []projectSummary, p projectSummary) (*stack, error) {
	if err := s.Caller.Hold(ctx, s.Env, composeName(p.Name)); err != nil {
		return nil, err
	}
	st := &stack{session: s}
	st.host.projects = projects
	text := projectText{projectSummary: p}
	var version arcane.Version
	var errs [4]error
	together(
		// What the files mean differs between versions whose routes do not.
		func() { version, errs[0] = s.Arcane.Detect(ctx) },
		func() { st.host.containers, errs[1] = allContainers(ctx, s) },
		func() { st.host.volumes, errs[2] = allVolumes(ctx, s) },
		func() {
			if p.ID != "" {
				text, errs[3] = readProjectText(ctx, s, p.ID)
			} else { // The list is from before the wait for the lock.
				st.host.projects, errs[3] = allProjects(ctx, s)
			}
		},
	)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	if text.Name != p.Name {
		return nil, arcane.Errorf(arcane.Conflict, "project %s has just been renamed to %s", p.Name, text.Name).WithHint("Nothing was changed. Call again with the new name.")
	}
	st.projectSummary, st.dialect = text.projectSummary, version.Dialect
	st.Services = p.Services
	st.now = newBlueprint(st.dialect, st.Name, st.Path, text.Files)
	st.containers = st.own(st.host.containers, st.now)
	return st, nil
}

// own returns those of all that belong to the project when its files are b.
func (st *stack) own(all []containerSummary, b blueprint) []containerSummary {
	return slices.DeleteFunc(slices.Clone(all), func(c containerSummary) bool {
		listed := slices.ContainsFunc(st.Services, func(service projectService) bool { return service.ContainerID == c.ID })
		return c.Labels.Project != b.model.Name && !listed
	})
}

// redraw returns the project's blueprint with other files.
func (st *stack) redraw(files history.Files) blueprint {
	return newBlueprint(st.dialect, st.Name, st.Path, files)
}

func (st *stack) isActive() bool {
	return slices.ContainsFunc(st.containers, containerSummary.isActive)
}

// isManaged reports whether a GitOps sync writes the project's files.
func (p projectSummary) isManaged() bool { return p.SyncID != "" && p.SyncMode != "backup" }

// next writes a call on the project for a hint.
func (st *stack) next(operation string) string { return st.session.nextCall(operation, st.Name) }

func (st *stack) checkNotArchived() error {
	if st.Archived {
		return arcane.Errorf(arcane.Conflict, "project %s is archived", st.Name).WithHint("Ask the user to unarchive it in Arcane.")
	}
	return nil
}

func (st *stack) checkEditable() error {
	if st.isManaged() {
		return arcane.Errorf(arcane.Conflict, "GitOps manages project %s, and its next sync would undo an edit", st.Name).
			WithHint("Commit the change to Git and call %s, or end the sync with gitops.delete.", st.session.nextCall("gitops.sync", st.SyncID))
	}
	return st.checkNotArchived()
}

// checkNameFree refuses files that would share a Compose project with another
// of Arcane's projects: each would replace and remove the other's containers.
func (st *stack) checkNameFree(b blueprint) error {
	for _, other := range st.host.projects {
		for _, name := range []string{b.model.Name, composeName(b.source.Name)} {
			uses := func(c containerSummary) bool { return c.Labels.Project == name && other.owns(c) }
			if other.ID != st.ID && (composeName(other.Name) == name || slices.ContainsFunc(st.host.containers, uses)) {
				return arcane.Errorf(arcane.Conflict, "project %s already exists, and has the Compose name %s", other.Name, name).
					WithHint("Choose another name, in a top-level name: too, or change that project with project.update.")
			}
		}
	}
	return nil
}

// checkProjectName refuses a name that Compose cannot use, or that no call could give as id.
func checkProjectName(name string) error {
	if !projectName.MatchString(name) {
		return errors.New("a project's name starts with a letter or digit, and holds only those, spaces and _.-")
	}
	return nil
}

var projectName = regexp.MustCompile(`^[A-Za-z0-9]([\pL\pN _.-]*[\pL\pN_.-])?$`)
