package container

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/deploy"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

// These take the id: by name, an update finds nothing and a redeploy strands the container under another name.
var (
	updateContainerRoute   = op.OnHost("POST", "/containers/{id}/update")
	redeployContainerRoute = op.OnHost("POST", "/containers/{id}/redeploy")
)

// A replacement pulls a container's image and makes the container anew. Arcane hands
// a project's container to Compose, which deploys the whole project as its files now say.
type replacement struct {
	inventory.Container
	session *op.Session
	change  *op.Change
	request arcane.Request
	// project is nil for a container of no project that Arcane knows.
	project *stack.Stack
	run     func(ctx context.Context, w *arcane.Writer, settle time.Duration, send func() error) (deploy.Result, error)
}

func prepareReplacement(ctx context.Context, s *op.Session, operation, ref string, route arcane.Route) (*replacement, error) {
	found, err := inventory.FindContainer(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	c := found.Value
	r := &replacement{Container: c, session: s, request: route.At(s.Env.ID, c.ID)}
	r.change = &op.Change{Targets: []op.Target{c.Target(s)}, Requests: []arcane.Request{r.request}, FindOut: s.NextCall("container.get", c.Name)}
	if c.Labels.Project != "" {
		projects, err := inventory.AllProjects(ctx, s)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(projects, func(p inventory.Project) bool { return inventory.ComposeName(p.Name) == c.Labels.Project }); i >= 0 {
			if r.project, err = stack.OpenAmong(ctx, s, projects, projects[i]); err != nil {
				return nil, err
			}
			return r, r.planInProject(ctx, operation)
		}
	}
	var host stack.Host
	readErr := op.TryTogether(
		func() (err error) { host.Containers, err = inventory.AllContainers(ctx, s); return err },
		func() (err error) { host.Volumes, err = inventory.AllVolumes(ctx, s); return err },
	)
	rollout := deploy.ForContainer(s, operation, c, host)
	r.run, r.change.Preview = rollout.Run, struct {
		inventory.ContainerState
		Pulls string `json:"pulls"`
		deploy.Reach
	}{c.Summary(), c.Image, rollout.Reach(r.change, true)}
	return r, readErr
}

func (r *replacement) planInProject(ctx context.Context, operation string) error {
	st := r.project
	service, _ := st.Current.Service(r.Labels.Service)
	if !st.Current.Model.Partial && (!st.Current.Deploys(service.Name) || r.Labels.IsOneOff()) {
		return arcane.Errorf(arcane.Conflict, "%s belongs to project %s, whose files do not deploy it, so Arcane cannot make it anew", r.Name, st.Name).
			Suggest("Nothing was changed. Give it an active service, or remove it.", st.NextCall("project.compose"))
	}
	// Compose stops every container of the service.
	replicas := op.Filter(st.Containers, func(c inventory.ContainerSummary) bool {
		return c.Labels.Service == r.Labels.Service && !c.Labels.IsOneOff()
	})
	intent := deploy.Intent{Operation: operation, To: st.Current, MayRestart: replicas}
	plan, err := deploy.NewPlan(ctx, st, intent, r.change)
	if err != nil {
		return err
	}
	r.change.Effects, r.change.Basis = append(r.change.Effects, op.RedeploysProject.On(st.Targets(st.Current)...)), st.Current.Basis(r.session)
	var oldImage []string
	// Arcane's updater deletes the image that it replaces, unless a container still uses it.
	if operation == "container.update" && !slices.ContainsFunc(st.Host.Containers, func(c inventory.ContainerSummary) bool {
		return c.ImageID == r.ImageID && !st.Owns(c)
	}) {
		oldImage = []string{op.ShortID(r.ImageID)}
		r.change.Effects = append(r.change.Effects, op.DeletesImage.On(r.session.Target(op.KindImage, r.ImageID, oldImage[0], "")))
	}
	r.run, r.change.Preview = plan.Run, struct {
		inventory.ContainerState
		Pulls string `json:"pulls"`
		deploy.Preview
		AlsoPulls []string `json:"alsoPulls,omitempty"`
		OldImage  []string `json:"deletesImagesIfUnused,omitempty"`
	}{r.Summary(), cmp.Or(service.Image, r.Image), plan.Preview, plan.Preview.Pulls, oldImage}
	return nil
}

// replaced is a container's state after a replacement.
type replaced struct {
	observed
	deploy.Aftermath
	// Others are the project's other containers that were made anew with it.
	Others []string `json:"alsoRecreated,omitempty"`
}

func (r *replacement) result(result deploy.Result) replaced {
	out := replaced{observed: observed{ContainerState: inventory.ContainerState{Name: r.Name, State: "removed"}, Advice: result.Advice}, Aftermath: result.Aftermath}
	for _, c := range result.Services {
		if c.Name == r.Name {
			out.ContainerState = c.ContainerState
		} else if c.New {
			out.Others = append(out.Others, c.Name)
		}
	}
	return out
}

func redeployContainer(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (*op.Change, error) {
	r, err := prepareReplacement(ctx, s, "container.redeploy", ref, redeployContainerRoute)
	if err != nil {
		return nil, err
	}
	r.change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		result, err := r.run(ctx, w, deploy.BriefWatch, func() error {
			_, verdict := w.Send(ctx, r.request)
			if r.project != nil && (verdict == nil || deploy.IsAboutState(verdict)) {
				return r.insist(ctx, w, verdict)
			}
			return verdict
		})
		return r.result(result), err
	}
	return r.change, r.checkKeepsNumber(ctx)
}

// checkKeepsNumber refuses a replica that insist would bring back under another name, and so without
// its anonymous volumes. Compose gives a new container the number after the highest that is left.
func (r *replacement) checkKeepsNumber(ctx context.Context) error {
	version, err := r.session.Arcane.Version(ctx)
	if err != nil || r.project == nil || version.Dialect != arcane.V1 {
		return err
	}
	highest := 0
	for _, c := range r.project.Containers {
		if number, _ := strconv.Atoi(c.Labels.Replica); c.ID != r.ID && c.Labels.Service == r.Labels.Service {
			highest = max(highest, number)
		}
	}
	if r.Labels.Replica == strconv.Itoa(highest+1) {
		return nil
	}
	return arcane.Errorf(arcane.Conflict, "%s is a replica of service %s, and this Arcane would bring it back under another number", r.Name, r.Labels.Service).
		Suggest("Nothing was changed. Recreate the project's containers together.", r.project.NextCall("project.redeploy").With(map[string]bool{"forceRecreate": true, "dryRun": true}))
}

// insist makes a project's container anew that is still there. Arcane 1 only restarts one whose image and settings are the same.
func (r *replacement) insist(ctx context.Context, w *arcane.Writer, verdict error) error {
	env := r.session.Env.ID
	if _, err := arcane.Get[inventory.Container](ctx, r.session.Arcane, inventory.GetContainerRoute.At(env, r.ID)); err != nil {
		return verdict
	}
	for _, req := range []arcane.Request{inventory.SwitchContainerRoute("stop").At(env, r.ID), inventory.DeleteContainerRoute.At(env, r.ID, "", "")} {
		if _, err := w.Send(ctx, req); err != nil {
			return err
		}
	}
	return deploy.Stream(ctx, w, deploy.Request(r.project, "up", deploy.Options{PullPolicy: "missing"}))
}

// updaterReport is Arcane's answer to an update. It fills Error for a harmless skip too.
type updaterReport struct {
	Failed int `json:"failed"`
	Items  []struct {
		Status string `json:"status"`
		Error  string `json:"error"`
	} `json:"items"`
}

type updatedContainer struct {
	replaced
	Updated bool   `json:"updated"`
	Reason  string `json:"reason,omitempty"`
}

func updateContainer(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (*op.Change, error) {
	r, err := prepareReplacement(ctx, s, "container.update", ref, updateContainerRoute)
	if err != nil {
		return nil, err
	}
	r.change.Run = r.update
	return r.change, r.judgeTagStrategy(ctx)
}

// judgeTagStrategy covers an updater that follows version tags. It picks the tag only as it runs, and writes it into a project's compose file.
func (r *replacement) judgeTagStrategy(ctx context.Context) error {
	version, err := r.session.Arcane.Version(ctx)
	if err != nil || !stack.FeaturesOf(version).RewritesTags {
		return err
	}
	followsTags := r.Labels.UpdateStrategy != "" && r.Labels.UpdateStrategy != "digest"
	if r.project == nil {
		if followsTags {
			r.change.Risks = append(r.change.Risks, "its update strategy lets Arcane move it from "+r.Image+" to a newer tag, which cannot be named beforehand")
		}
		return nil
	}
	if service, _ := r.project.Current.Service(r.Labels.Service); followsTags || service.FollowsTags {
		return arcane.Errorf(arcane.Conflict, "the update strategy of %s lets Arcane write a newer tag into the compose file, with no preview and no history", r.Name).
			Suggest("Nothing was changed. Change the tag with params.edits, or fetch the same tag anew.", r.project.NextCall("project.apply").With(map[string]bool{"pull": true, "dryRun": true}))
	}
	return nil
}

func (r *replacement) update(ctx context.Context, w *arcane.Writer) (any, error) {
	var out updatedContainer
	result, err := r.run(ctx, w, deploy.BriefWatch, func() error {
		report, err := op.SendFor[updaterReport](ctx, w, r.request)
		if err != nil {
			return err
		}
		failed, skipped := report.Failed > 0 || len(report.Items) == 0, true
		for _, item := range report.Items {
			failed, skipped, out.Reason = failed || item.Status == "failed", skipped && item.Status != "updated", cmp.Or(item.Error, out.Reason)
		}
		switch {
		case failed:
			return arcane.Failure(out.Reason)
		case skipped:
			return deploy.ErrNothingToDo
		}
		return nil
	})
	if errors.Is(err, deploy.ErrNothingToDo) {
		out.observed = observeContainer(ctx, r.session, r.ID, r.Name, r.State.Status == "running")
		return out, nil
	}
	return updatedContainer{replaced: r.result(result), Updated: true}, err
}
