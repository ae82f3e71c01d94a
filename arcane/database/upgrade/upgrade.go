// Package upgrade takes PostgreSQL, MariaDB or MySQL to a later major version.
//
// The old data is only ever read. With the project stopped, servers of both versions run in helpers that nothing can
// reach, and fill new storage. Only if that holds all that the old did does an apply switch the service to it.
package upgrade

import (
	"context"
	"errors"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/database"
	"github.com/rarcane-go/rarcane/arcane/deploy"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

var upgradesData = op.Verb{Says: "upgrades, in new storage, the data of", Noun: "service", Harm: op.Edits}

type upgrade struct {
	*deploy.Apply
	service string
	server  database.Server
	path    upgradePath
	// settings are the service's in the present files, and variables those of them as its container has them.
	settings  compose.Settings
	variables map[string]string
	images    []inventory.Image

	from, to       major
	image, imageID string
	old, new       storage
	// strangers are stopped too, since they use the network of one of the project's containers.
	strangers []inventory.ContainerSummary

	// startedAt is when the database last started, as seen once it was stopped.
	startedAt string
	// before and after are what the servers in the helpers held.
	before, after database.Census
}

// Upgraded is the result of the change that Prepare returns.
type Upgraded struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Verified is what the old data and the new were both seen to hold.
	Verified database.Totals `json:"verified"`
	OldData  string          `json:"oldData"`
	NewData  string          `json:"newData"`
	deploy.Applied
}

// Knows reports whether an image is of a database that can be upgraded.
func Knows(image string) bool {
	kind, _ := inventory.DatabaseOf(image)
	_, known := paths[kind.Name]
	return known
}

// Prepare completes an apply, so that it takes a service to the version, tag or image in to.
func Prepare(ctx context.Context, a *deploy.Apply, service, to string) (change *op.Change, err error) {
	u := &upgrade{Apply: a, service: service}
	if err := u.findServer(ctx); err != nil {
		return nil, err
	}
	if err := u.chooseImage(ctx, to); err != nil {
		return nil, err
	}
	if err := u.findStorage(); err != nil {
		return nil, err
	}
	if err := u.chooseStorage(ctx); err != nil {
		return nil, err
	}
	a.After, err = u.draft(ctx)
	if refused, ok := errors.AsType[*project.ImageError](err); ok {
		return nil, u.unsupported(refused.Reason)
	} else if err != nil {
		return nil, err
	}
	u.arrange()
	if change, err = a.Prepare(ctx); err != nil {
		return nil, err
	}
	if u.new.isFolder() && !helper.Within(u.new.source, u.HostFolder()) { // The plan names one in the project's folder.
		change.Add(op.CreatesFolder.Named(u.new.source))
	}
	if old := inventory.VolumeNamed(u.Host.Volumes, u.old.source); len(old.Options) > 0 {
		change.Risks = append(change.Risks, "volume "+old.Name+" has options of its own, and "+u.new.source+" is a plain one on Docker's disk")
	}
	change.Answer = func(_ context.Context, out op.Outcomes) (any, error) { return u.conclude(out) }
	return change, nil
}

func (u *upgrade) unsupported(reason string) error {
	return client.Errorf(client.Unsupported, "service %s cannot be upgraded: %s", u.service, reason).Suggest("Nothing was changed.", u.NextCall("project.compose"))
}

// findServer wants one container that runs, and that is made from the files as they are.
func (u *upgrade) findServer(ctx context.Context) error {
	if u.Current.Invalid != nil {
		return u.InvalidFiles(u.Current.Invalid)
	}
	if !u.Current.Deploys(u.service) {
		return client.Errorf(client.NotFound, "project %s has no service %.64q", u.Name, u.service).WithHint("It has %s.", strings.Join(u.Current.Deployed(), ", "))
	}
	own, err := inventory.Inspect(ctx, u.Session, op.Filter(u.Containers, func(c inventory.ContainerSummary) bool {
		return c.Labels.Service == u.service && !c.Labels.IsOneOff()
	}))
	if err != nil {
		return err
	}
	if len(own) != 1 || own[0].State.Status != "running" {
		return client.Errorf(client.Conflict, "service %s must be running, in one container, on the version that its data is of", u.service).
			Suggest("Nothing was changed. If its image has been changed already, put the earlier one back.", u.NextCall("diagnose.project"))
	}
	var isServer, hasPath bool
	u.server, isServer = database.Recognise(own[0])
	if u.path, hasPath = paths[u.server.Engine]; !isServer || !hasPath {
		return client.Errorf(client.Unsupported, "service %s is no PostgreSQL, MariaDB or MySQL", u.service).
			Suggest("Nothing was changed. An update takes any other to a new major version.", u.NextCall("image-update.plan").With(map[string]any{"level": "major", "services": []string{u.service}}))
	}
	settings, err := compose.SettingsOf(u.Current.Source)
	if err != nil {
		return u.InvalidFiles(err)
	}
	u.settings, u.variables = settings[u.service], database.VariablesOf(own[0].Config.Env)
	u.from = majorOfContainer(u.server.Engine, u.settings.Image, u.variables)
	for key := range u.variables {
		if _, declared := u.settings.Variables[key]; !declared { // It is the old image's own.
			delete(u.variables, key)
		}
	}
	return deploy.CheckDeployed(ctx, u.Stack, u.Containers)
}

func (u *upgrade) chooseImage(ctx context.Context, to string) (err error) {
	s, engine := u.Session, u.server.Engine
	if u.image, err = imageFor(u.settings.Image, to); err != nil {
		return s.Invalid("%v", err)
	}
	if other, known := inventory.DatabaseOf(u.image); known && other.Name != engine {
		return s.Invalid("params.to is an image of %s, and service %s runs %s", other.Name, u.service, engine)
	}
	switch u.to = majorOfImage(engine, u.image); {
	case u.to == nil:
		return s.Invalid("params.to must name a version, as 18 and 18-alpine do")
	case !u.to.mayFollow(u.from):
		return client.Errorf(client.InvalidParams, "service %s runs %s %s, and %s is no later major version", u.service, engine, u.from, u.to).
			Suggest("Nothing was changed. Within a major version, an update will do.", u.NextCall("image-update.plan"))
	}
	u.images, err = inventory.AllImages(ctx, s)
	return err
}

// arrange gives the apply the steps of the upgrade.
func (u *upgrade) arrange() {
	stops := u.RunningServices()
	u.strangers = op.Filter(deploy.NetworkUsers(u.Host.Containers, stops), func(c inventory.ContainerSummary) bool { return !c.IsIn(stops) })
	move := upgradesData.Named(u.Name+"/"+u.service).Does(u.move, helper.Request(u.Session)).Noting("the project is stopped meanwhile, and the old data stays")
	move.Undo = u.stopAgain
	u.Migration = deploy.Migration{From: u.old.source, Stops: stops, Begin: op.Step{Do: u.begin, Tidy: u.EndMigration}, Move: move, Verify: op.Step{Do: u.verify}}
	if inventory.ImageIDOf(u.images, u.image) == "" {
		u.Updates = u.service
	}
	protect := u.Protect
	u.Protect = func(ctx context.Context, plan *deploy.Plan, change *op.Change) error {
		if err := protect(ctx, plan, change); err != nil || plan.Guard == nil {
			return err
		}
		// The set is taken within the upgrade's own work, which has stopped everything and decides what starts again.
		take := plan.Guard.Take
		plan.Guard.Take = func(ctx context.Context, w *client.Writer, _ *helper.Work) (string, []inventory.ContainerSummary, error) {
			id, _, err := take(ctx, w, u.Migration.Work)
			return id, nil, err
		}
		return nil
	}
}

func (u *upgrade) conclude(out op.Outcomes) (any, error) {
	applied, err := u.Conclude(out)
	if err == nil {
		if applied.Hint == "" {
			applied.Hint = "The old data is untouched in " + u.old.source + ". Tell the user, who may delete it once all is well."
		}
		return Upgraded{u.before.Version, u.after.Version, u.after.Totals(), u.old.source, u.new.source, applied}, nil
	}
	failure := client.AsError(err).With("oldData", u.old.source)
	if u.Ending().Data.Restored == nil {
		delete(failure.Details, "dataRestored") // The database's data needs none.
	}
	if u.Migration.HandedOver {
		failure = failure.With("newData", u.new.source)
	}
	const untouched = "The database is on its earlier version, and its data is untouched. "
	switch ending := u.Ending(); {
	case failure.Code == client.OutcomeUnknown || u.Migration.Work == nil:
	case ending.Outcome == deploy.WentBack:
		failure.NextCall = nil
		failure = failure.WithHint("%sWhat the new version took in during its short run is kept in details.newData. Correct the cause, then call again.", untouched)
	case ending.Outcome == deploy.NotChanged:
		failure = failure.WithHint("%s%s", untouched, strings.TrimPrefix(failure.Hint, "Nothing was changed. "))
	}
	return nil, failure
}
