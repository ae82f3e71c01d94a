package stack

import (
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// DeployProjectRoute is for up, redeploy or pull.
func DeployProjectRoute(action string) arcane.Route {
	return op.RenamedOnHost("POST", "/projects/{id}/"+action, "/projects/{id}/deploy?action="+action)
}

// SwitchProjectRoute is for down or restart.
func SwitchProjectRoute(action string) arcane.Route {
	return op.RenamedOnHost("POST", "/projects/{id}/"+action, "/projects/{id}?action="+action)
}

// DeployParams is also the request's body. It lacks recreateVolumes, which empties volumes.
type DeployParams struct {
	ForceRecreate bool   `json:"forceRecreate,omitzero" doc:"recreate containers that have not changed too"`
	RemoveOrphans bool   `json:"removeOrphans,omitzero" doc:"remove containers of services that the files no longer have"`
	PullPolicy    string `json:"pullPolicy,omitzero" doc:"when to pull images" enum:"missing,always,never"`
}

func (st *Stack) DeployRequest(action string, p DeployParams) arcane.Request {
	return DeployProjectRoute(action).At(st.Session.Env.ID, st.ID).With(p)
}

// StreamEnded recognises the last line of a project's up, pull or build before
// Arcane 2.8. A build also sends one such line for each service.
func StreamEnded(last arcane.Frame) bool {
	return last.Service == "" && (last.Phase == "complete" || last.Status == "complete")
}

// deploy sends an up or a redeploy. Arcane fails one in which a container has
// exited with 0, as a one-shot job does; that is left for the observed state to decide.
func deploy(ctx context.Context, w *arcane.Writer, req arcane.Request) error {
	err := w.Stream(ctx, req, StreamEnded)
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

// PlanDeploy says by name what deploying b does, and returns the effects of that.
func (st *Stack) PlanDeploy(b Blueprint, p DeployParams, images []inventory.Image) (deployPreview, []op.Effect) {
	preview := deployPreview{Name: st.Name, Services: b.Deployed()}
	kept := slices.DeleteFunc(slices.Clone(st.Containers), func(c inventory.ContainerSummary) bool { return !slices.Contains(preview.Services, c.Labels.Service) })
	var effects []op.Effect
	if p.ForceRecreate {
		preview.Recreates = inventory.ContainerNames(kept)
		effects = append(effects, op.RedeploysProject.On(), op.RecreatesContainer.On(st.targetsOf(kept)...))
	} else {
		preview.MayRecreate = inventory.ContainerNames(kept)
	}
	removed := st.surplus(b)
	// Arcane always removes the orphans of a project that GitOps manages.
	if p.RemoveOrphans || st.IsManaged() && !b.Model.Partial {
		removed = append(removed, st.orphans(b)...)
	}
	var volumes []string
	for _, service := range b.Model.Services {
		volumes = append(volumes, service.Volumes...)
	}
	preview.Removes = inventory.ContainerNames(removed)
	effects = slices.Concat(effects, st.Removal(removed), inventory.SupplyEffects(images, b.PulledImages(), st.Host.Volumes, volumes))
	if p.PullPolicy == "always" {
		effects = append(effects, op.PullsProject.On())
	}
	return preview, effects
}

type DeployedProject struct {
	Name     string         `json:"name"`
	Services []ServiceState `json:"services"`
	op.Advice
}

// Conclude joins Arcane's verdict on a deploy of b with the state that the
// containers are really in. Either can make it a failure.
func (st *Stack) Conclude(ctx context.Context, b Blueprint, verdict error) (DeployedProject, error) {
	out := DeployedProject{Name: st.Name}
	if verdict != nil && (arcane.Is(verdict, arcane.OutcomeUnknown) || arcane.Is(verdict, arcane.ConnectionFailed)) {
		return out, verdict
	}
	seen, err := st.Observe(ctx, b)
	if err != nil {
		out.Advice = st.Unobserved(err)
		return out, verdict
	}
	out.Services = st.StatesOf(seen)
	switch faults := (Expectation{b, st.Running()}).Faults(seen); {
	case verdict != nil && !isJobExit(verdict):
		return out, st.WithEvidence(ctx, arcane.AsError(verdict), seen, faults)
	case faults != nil:
		return out, st.WithEvidence(ctx, st.NotWorking(faults), seen, faults)
	}
	return out, nil
}

func (st *Stack) Unobserved(cause error) (advice op.Advice) {
	advice.Warn("The containers' state could not be read afterwards ("+arcane.AsError(cause).Message+").", st.NextCall("project.get"))
	return advice
}

func (st *Stack) PullRequest() arcane.Request {
	return DeployProjectRoute("pull").At(st.Session.Env.ID, st.ID)
}
