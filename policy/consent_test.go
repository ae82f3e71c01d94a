package policy_test

import (
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

const (
	prune          = `volume.prune {"all":true}`
	prunePreview   = `volume.prune {"all":true,"dryRun":true}`
	pruneConfirmed = `volume.prune {"all":true,"confirm":true}`
)

func addVolumes(t *testing.T, rig *policytest.Rig, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := rig.Sim.Docker("0").CreateVolume(name)
		must(t, err)
	}
}

func TestAConfirmedCallThatHasGrownIsAConflict(t *testing.T) {
	t.Parallel()
	for _, first := range []string{prune, prunePreview} {
		rig := withRules(t, "")
		if got := rig.Do(writer, first); got.Outcome() != "preview" {
			got.Want(t, "confirmation_required")
		}
		rig.Do(other, `project.down shop {"confirm":true}`).Want(t, "done")
		rig.Sim.ForgetRequests()

		later := anotherProcess(t, rig)
		if got := later.Do(writer, pruneConfirmed).Want(t, "conflict"); !got.Get(`details.preview.volumes.#(=="shop_data")`).Exists() {
			t.Errorf("the new preview lacks the new volume: %s", got.Raw)
		}
		rig.WantWrites(t, 0)
		later.Do(writer, pruneConfirmed).Want(t, "done", "shop_data")
	}
}

func TestWhatALastPreviewDoesNotHoldBack(t *testing.T) {
	t.Parallel()
	onFakeClock(t, "", func(t *testing.T, rig *policytest.Rig) {
		addVolumes(t, rig, "va", "vb")
		rig.Do(writer, prune).Want(t, "confirmation_required")
		rig.Do(other, `volume.delete va {"confirm":true}`).Want(t, "done")
		rig.Do(writer, pruneConfirmed).Want(t, "done", `"vb"`) // It has only shrunk.

		addVolumes(t, rig, "vc")
		rig.Do(writer, pruneConfirmed).Want(t, "done", `"vc"`) // The preview was used.

		addVolumes(t, rig, "vd")
		rig.Do(writer, prunePreview).Want(t, "preview")
		addVolumes(t, rig, "ve")
		rig.Do(other, pruneConfirmed).Want(t, "done", `"ve"`) // The preview was another caller's.

		addVolumes(t, rig, "vf")
		time.Sleep(15*time.Minute + time.Second)
		rig.Do(writer, pruneConfirmed).Want(t, "done", `"vf"`) // The preview is old.
	})
}

func TestAConfirmationIsBoundToTheFilesToo(t *testing.T) {
	t.Parallel()
	rig := withRules(t, "")
	rig.Do(writer, "project.redeploy shop").Want(t, "confirmation_required")
	rig.Do(other, `project.update shop {"env":{"TZ":"UTC"}}`).Want(t, "done")
	rig.Do(writer, `project.redeploy shop {"confirm":true}`).Want(t, "conflict", `"preview"`)
}

func TestAnApprovalIsBoundToThePreview(t *testing.T) {
	t.Parallel()
	rig := withRules(t, `require_approval = ["gitops.sync"]`)
	rig.Do(other, `git-repository.create {"name":"stacks","url":"`+arcanetest.GitURL+`"}`).Want(t, "done")
	setUp := anotherProcess(t, rig)
	rig.WriteRules("version = 1")
	must(t, setUp.Engine.Reload())
	setUp.Do(other, `gitops.create {"name":"blog","repositoryId":"stacks","confirm":true}`).Want(t, "done")

	approve(t, rig, "gitops.sync blog")
	setUp.Do(other, `gitops.update blog {"branch":"next","confirm":true}`).Want(t, "done")
	rig.Sim.ForgetRequests()
	requestApproval(t, rig, "gitops.sync blog")
	rig.WantWrites(t, 0)
}

func TestAnApprovalHoldsForAChangeThatHasShrunk(t *testing.T) {
	t.Parallel()
	rig := withRules(t, `require_approval = ["volume.prune"]`)
	addVolumes(t, rig, "va", "vb")
	approve(t, rig, prune)
	rig.Do(other, `volume.delete va {"confirm":true}`).Want(t, "done")
	rig.Do(writer, prune).Want(t, "done", `"vb"`)
}

func TestAFailingAuditLogDoesNotUseUpAnApproval(t *testing.T) {
	t.Parallel()
	rig := withRules(t, approvalRules)
	approve(t, rig, confirmed)
	must(t, os.Remove(rig.Config.AuditFile))
	must(t, os.Mkdir(rig.Config.AuditFile, 0o700))
	rig.Do(writer, confirmed).Want(t, "write_disabled", "audit log")
	must(t, os.Remove(rig.Config.AuditFile))
	rig.Do(writer, confirmed).Want(t, "done")
}

func TestAWriteThatChangedSomethingNeverPromisesOtherwise(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		deleted int
		code    string
	}{{0, "rate_limited"}, {3, "upstream_error"}} {
		rig := withRules(t, "")
		addVolumes(t, rig, "va", "vb", "vc", "vd")
		rig.Sim.Intercept("volume.delete", func(next http.Handler) http.Handler {
			if len(rig.Sim.Requests("volume.delete")) > c.deleted {
				return arcanetest.Reply(429, "application/json", `{"detail":"too many requests"}`)(next)
			}
			return next
		})
		got := rig.Do(writer, pruneConfirmed).Want(t, c.code)
		if int(got.Get("details.done.count").Int()) != c.deleted || c.deleted > 0 && got.Get("details.cause").Str != "rate_limited" {
			t.Errorf("after %d deletes: %s", c.deleted, got.Raw)
		}
		if entries := rig.Audit(); !slices.Equal([]string{string(entries[0].Event), entries[0].Outcome}, []string{"write", c.code}) {
			t.Errorf("the audit log has %+v", entries)
		}
	}
}
