package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
)

// deployProjectRoute is for up, redeploy or pull.
func deployProjectRoute(action string) arcane.Route {
	return renamed("POST", "/projects/{id}/"+action, "/projects/{id}/deploy?action="+action)
}

// switchProjectRoute is for down or restart.
func switchProjectRoute(action string) arcane.Route {
	return renamed("POST", "/projects/{id}/"+action, "/projects/{id}?action="+action)
}

// deployParams is also the request's body. It lacks recreateVolumes, which empties volumes.
type deployParams struct {
	ForceRecreate bool   `json:"forceRecreate,omitzero" doc:"recreate containers that have not changed too"`
	RemoveOrphans bool   `json:"removeOrphans,omitzero" doc:"remove containers of services that the files no longer have"`
	PullPolicy    string `json:"pullPolicy,omitzero" doc:"when to pull images" enum:"missing,always,never"`
}

func (st *stack) deployRequest(action string, p deployParams) arcane.Request {
	return deployProjectRoute(action).At(st.session.Env.ID, st.ID).With(p)
}

// streamEnded recognises the last line of a project's up, pull or build before
// Arcane 2.8. A build also sends one such line for each service.
func streamEnded(last arcane.Frame) bool {
	return last.Service == "" && (last.Phase == "complete" || last.Status == "complete")
}

// deploy sends an up or a redeploy. Arcane fails one in which a container has
// exited with 0, as a one-shot job does; that is left for the observed state to decide.
func deploy(ctx context.Context, w *arcane.Writer, req arcane.Request) error {
	err := w.Stream(ctx, req, streamEnded)
	if isJobExit(err) {
		return nil
	}
	return err
}

func isJobExit(err error) bool {
	return err != nil && strings.HasSuffix(arcane.AsError(err).Message, "exited (0)")
}

type deployPreview struct {
	Name      string   `json:"name"`
	Services  []string `json:"services"`
	Recreates []string `json:"recreates,omitempty"`
	// MayRecreate are recreated if their settings or image have changed.
	MayRecreate []string `json:"recreatesIfChanged,omitempty"`
	Removes     []string `json:"removes,omitempty"`
}

// planDeploy says by name what deploying b does, and returns the effects of that.
func (st *stack) planDeploy(b blueprint, p deployParams, images []imageSummary) (deployPreview, []Effect) {
	preview := deployPreview{Name: st.Name, Services: b.deployed()}
	kept := slices.DeleteFunc(slices.Clone(st.containers), func(c containerSummary) bool { return !slices.Contains(preview.Services, c.Labels.Service) })
	var effects []Effect
	if p.ForceRecreate {
		preview.Recreates = containerNames(kept)
		effects = append(effects, Effect{Operation: "project.redeploy"}, Effect{Operation: "container.redeploy", Targets: st.targetsOf(kept)})
	} else {
		preview.MayRecreate = containerNames(kept)
	}
	removed := st.surplus(b)
	// Arcane always removes the orphans of a project that GitOps manages.
	if p.RemoveOrphans || st.isManaged() && !b.model.Partial {
		removed = append(removed, st.orphans(b)...)
	}
	var volumes []string
	for _, service := range b.model.Services {
		volumes = append(volumes, service.Volumes...)
	}
	preview.Removes = containerNames(removed)
	effects = slices.Concat(effects, st.removal(removed), supplying(images, b.pulledImages(), st.host.volumes, volumes))
	if p.PullPolicy == "always" {
		effects = append(effects, Effect{Operation: "project.pull"})
	}
	return preview, effects
}

type deployedProject struct {
	Name     string         `json:"name"`
	Services []serviceState `json:"services"`
	Warning  string         `json:"warning,omitempty"`
	Hint     string         `json:"hint,omitempty"`
}

func upProject(ctx context.Context, s *Session, ref string, p deployParams) (*Change, error) {
	return deployProject(ctx, s, ref, "up", p)
}

func redeployProject(ctx context.Context, s *Session, ref string, p deployParams) (*Change, error) {
	return deployProject(ctx, s, ref, "redeploy", p)
}

func deployProject(ctx context.Context, s *Session, ref, action string, p deployParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.checkNotArchived(); err != nil {
		return nil, err
	}
	req := st.deployRequest(action, p)
	images, err := allImages(ctx, s)
	if err != nil {
		return nil, err
	}
	preview, effects := st.planDeploy(st.now, p, images)
	if p.RemoveOrphans {
		effects = append(effects, Effect{Operation: "container.delete"})
	}
	change := &Change{
		Targets: st.reach(st.now), Effects: effects, Basis: revisionOf(s, st.now.Files),
		Preview: preview, Requests: []arcane.Request{req}, Settle: st.next("project.get"),
		Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
			out, err := st.conclude(ctx, st.now, w.Stream(ctx, req, streamEnded))
			if err == nil && action == "redeploy" && out.Warning == "" && !slices.ContainsFunc(out.Services, func(c serviceState) bool { return c.New }) {
				out.Hint = "No container was recreated, as no setting or image changed. Arcane hides a failed pull here; project.pull reports one, and params.forceRecreate recreates anyway."
			}
			return out, err
		},
	}
	st.judgeFirstDeploy(change)
	return change, nil
}

// conclude joins Arcane's verdict on a deploy of b with the state that the
// containers are really in. Either can make it a failure.
func (st *stack) conclude(ctx context.Context, b blueprint, verdict error) (deployedProject, error) {
	out := deployedProject{Name: st.Name}
	if verdict != nil && (arcane.Is(verdict, arcane.OutcomeUnknown) || arcane.Is(verdict, arcane.ConnectionFailed)) {
		return out, verdict
	}
	seen, err := st.observe(ctx, b)
	if err != nil {
		out.Warning = st.unobserved(err)
		return out, verdict
	}
	out.Services = st.statesOf(seen)
	switch faults := (expectation{b, st.running()}).faults(seen); {
	case verdict != nil && !isJobExit(verdict):
		return out, st.withEvidence(ctx, arcane.AsError(verdict), seen, faults)
	case faults != nil:
		return out, st.withEvidence(ctx, st.notWorking(faults), seen, faults)
	}
	return out, nil
}

func (st *stack) unobserved(cause error) string {
	return "The containers' state could not be read afterwards (" + arcane.AsError(cause).Message + "). Call " + st.next("project.get")
}

func restartProject(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if len(st.containers) == 0 {
		return nil, arcane.Errorf(arcane.Conflict, "project %s is down, so there is nothing to restart", st.Name).WithHint("Call %s.", st.next("project.up"))
	}
	req := switchProjectRoute("restart").At(s.Env.ID, st.ID)
	return &Change{
		Targets: st.reach(st.now), Requests: []arcane.Request{req}, Settle: st.next("project.get"),
		Preview: struct {
			Name     string   `json:"name"`
			Restarts []string `json:"restarts"`
		}{st.Name, containerNames(st.containers)},
		Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
			if _, err := w.Send(ctx, req); err != nil {
				return nil, err
			}
			seen, err := st.observe(ctx, st.now)
			if err != nil {
				return deployedProject{Name: st.Name, Warning: st.unobserved(err)}, nil
			}
			out := deployedProject{Name: st.Name, Services: st.statesOf(seen)}
			faults := expectation{st.now, st.running()}.faults(seen)
			if faults == nil {
				return out, nil
			}
			out.Warning = describeFaults(faults) + ". Call " + st.next("diagnose.project")
			if slices.ContainsFunc(seen, func(c container) bool { return c.State.Status == "running" }) {
				return out, nil
			}
			failure := st.notWorking(faults)
			failure.Message = "project " + st.Name + " was restarted, but nothing runs: " + describeFaults(faults)
			return nil, st.withEvidence(ctx, failure, seen, faults)
		},
	}, nil
}
