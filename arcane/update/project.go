package update

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/deploy"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

// A Project is one project's part of an update.
type Project struct {
	// Err says why the project could not be surveyed or prepared.
	Err error

	host     *Host
	listed   inventory.Project
	rules    Rules
	stopped  bool
	memory   memory
	services []*service
	// tagVariables are those that give images their tags.
	tagVariables map[string]string

	prepared
}

// Env returns the environment that the project is in.
func (p *Project) Env() op.Environment { return p.host.session.Env }

// covers reports whether the call is about a service.
func (p *Project) covers(sv *service) bool {
	return sv.isPulled() && (len(p.rules.Services) == 0 || slices.Contains(p.rules.Services, sv.Name))
}

func (p *Project) moving() []*service {
	return op.Filter(p.services, func(sv *service) bool { return p.covers(sv) && sv.moves() })
}

// Moves reports whether any service is to be updated.
func (p *Project) Moves() bool { return p.Err == nil && len(p.moving()) > 0 }

// Hold keeps all of the project as it is.
func (p *Project) Hold(reason string) {
	for _, sv := range p.moving() {
		sv.hold(reason)
	}
}

func (p *Project) survey(ctx context.Context) error {
	h, s := p.host, p.host.session
	containers := op.Filter(h.containers, func(c inventory.ContainerSummary) bool { return p.listed.Owns(c) && !c.Labels.IsOneOff() })
	p.stopped = !slices.ContainsFunc(containers, inventory.ContainerSummary.IsActive)
	if p.stopped {
		return nil
	}
	st, err := project.ReadByID(ctx, s, p.listed.ID)
	if err != nil {
		return err
	}
	st.Host.Containers = h.containers
	project.HideDotEnv(s, st.Current.Env)
	if st.Current.Invalid != nil || st.Current.Model.Partial {
		return client.Errorf(client.Conflict, "the files of project %s cannot be read whole, so its images are not known", st.Name).Suggest("", st.NextCall("project.compose"))
	}
	if unknown := op.Filter(p.rules.Services, func(name string) bool { return !st.Current.Deploys(name) }); len(unknown) > 0 {
		return client.Errorf(client.NotFound, "project %s has no service %.64q", st.Name, unknown[0]).WithHint("It has %s.", strings.Join(st.Current.Deployed(), ", "))
	}
	if p.memory, err = recall(s, p.listed.ID); err != nil {
		return client.Errorf(client.InternalError, "which updates have failed is not known: %v", err).WithHint("The operator should restore or delete that file.")
	}

	p.tagVariables = tagVariables(st.Current.Compose + "\n" + st.Current.Override)
	var tasks []func()
	for _, declared := range st.Current.DeployedServices() {
		sv := &service{Service: declared, containers: op.Filter(containers, func(c inventory.ContainerSummary) bool { return c.Labels.Service == declared.Name })}
		p.services = append(p.services, sv)
		if sv.isPulled() {
			tasks = append(tasks, func() { sv.err = sv.survey(ctx, p) })
		}
	}
	op.Together(tasks...)
	p.meetAtOneVersion(ctx)
	if !p.Moves() {
		return nil
	}
	if err := p.holdWhatCannotGoBack(ctx, st); err != nil {
		return err
	}
	if _, err := p.files(ctx, st); err != nil {
		return err
	}
	if reason := p.obstacle(st, containers); reason != "" {
		p.Hold(reason)
		return nil
	}
	err = deploy.CheckDeployed(ctx, st, containers)
	if client.Is(err, client.Conflict) {
		p.Hold(client.AsError(err).Message)
		return nil
	}
	return err
}

// obstacle says why the project cannot be deployed without doing more than its rows say, if it cannot.
func (p *Project) obstacle(st *project.Stack, containers []inventory.ContainerSummary) string {
	s, moving := p.host.session, p.moving()
	switch {
	case slices.ContainsFunc(append(st.TargetsOf(containers), s.Target(op.KindProject, st.ID, st.Name, st.Current.Model.Name)), s.Caller.Protected):
		return "the project is protected"
	case slices.ContainsFunc(p.host.unfinished, func(e project.HistoryEntry) bool { return e.EnvID == s.Env.Place().Key() && e.ProjectID == st.ID }):
		return "an earlier change of the project was cut short; status says how to end it"
	}
	pulled := op.Map(moving, func(sv *service) string { return inventory.FamiliarRef(sv.target()) })
	for _, sv := range p.services {
		switch {
		case sv.isIdle():
			return "service " + sv.Name + " does not run, and a deploy would start it"
		case sv.isAheadOfItsContainers():
			return "service " + sv.Name + " runs another image than the files name; deploy them first"
		case !slices.Contains(moving, sv) && sv.wouldBeDragged(p.host.images, pulled):
			return "a deploy would also give service " + sv.Name + " another image"
		}
	}
	return ""
}

// holdWhatCannotGoBack holds each service whose tag would move, and whose present image could then not be named.
func (p *Project) holdWhatCannotGoBack(ctx context.Context, st *project.Stack) error {
	if st.IsManaged() {
		p.Hold("GitOps manages the project; change the tag in Git")
	}
	var running []project.Service
	for _, sv := range op.Filter(p.moving(), func(sv *service) bool { return sv.target() == sv.Image }) {
		id := sv.subject.imageID
		running = append(running, project.Service{Name: sv.Name, Image: sv.Image, ImageID: id, Digest: inventory.DigestOf(p.host.images, id, sv.Image)})
	}
	stuck, err := deploy.Unpinnable(ctx, st, running)
	for _, sv := range op.Filter(p.services, func(sv *service) bool { return slices.Contains(stuck, sv.Name) }) {
		sv.hold("there would be no way back, since the image that it runs cannot be pinned in the files")
	}
	return err
}

// files returns the project's files with the new references. It holds each service whose reference cannot be changed, and its partners.
func (p *Project) files(ctx context.Context, st *project.Stack) (project.Blueprint, error) {
	for {
		p.holdWhatWouldDrift()
		refs := map[string]string{}
		for _, sv := range p.moving() {
			refs[sv.Name] = sv.target()
		}
		after, err := st.WithImages(ctx, st.Current, refs)
		refused, ok := errors.AsType[*project.ImageError](err)
		if !ok {
			return after, err
		}
		p.services[slices.IndexFunc(p.services, func(sv *service) bool { return sv.Name == refused.Service })].hold(refused.Reason)
	}
}
