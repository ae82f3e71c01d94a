package upgrade

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/database"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/logs"
	"github.com/rarcane-go/rarcane/arcane/op"
)

const (
	// bootPatience is how long a server in a helper may take to answer. It may be rewriting its system tables.
	bootPatience = time.Hour
	// knockPatience is how long one helper waits for it, before it is looked at again.
	knockPatience = 5 * time.Second
	shownFaults   = 5
)

// An upgradePath is how one engine's data gets to a later version.
type upgradePath struct {
	dataFolder func(database.Server) string
	// check refuses, while the service still runs, what cannot be moved. It has $OLD and $NEW as the copy does.
	check string
	// copies is how many times the data has to fit.
	copies string
	// migrate fills the new storage, notes what the old held in before, and returns a new server that runs on it.
	migrate func(*upgrade, context.Context, *client.Writer) (database.Server, error)
}

var paths = map[string]upgradePath{inventory.PostgreSQL: postgresPath, inventory.MariaDB: mysqlPath, inventory.MySQL: mysqlPath}

// roomScript fails unless $COPIES of the data fit, with 256 MiB to spare. The first is in the new
// storage, and the second on Docker's own disk, which /etc/hostname is on.
const roomScript = `size=$(du -sk /old 2>/dev/null | cut -f1)
fits() {
	set -- "$@" $(stat -f -c '%a %S' "$1")
	free=$(($4 * $5 / 1048576)) needed=$(($2 * size / 1024 + 256))
	test "$free" -ge "$needed" || { echo "$3 lacks room: $needed MiB must be free, and only $free MiB is" >&2; exit 1; }
}
if test "$(stat -c %d /new)" = "$(stat -c %d /etc/hostname)"; then
	fits /new "$COPIES" "Docker's disk"
else
	fits /new 1 "the disk of the new data"
	fits /etc/hostname $((COPIES - 1)) "Docker's disk"
fi
`

const copyScript = roomScript + `mkdir -p "$COPY"
cp -a "$OLD/." "$COPY"
chown "$(stat -c %u:%g "$OLD")" "$COPY"
chmod "$(stat -c %a "$OLD")" "$COPY"
`

// begin finds what can be found while the project runs, and then stops it.
func (u *upgrade) begin(ctx context.Context, w *client.Writer) (err error) {
	if err := u.checkImage(ctx); err != nil {
		return err
	}
	if u.Migration.Work, err = helper.Begin(ctx, u.Session, w, u.Operation, u.Name); err != nil {
		return err
	}
	if err := u.provide(ctx, w); err != nil {
		return err
	}
	w.Say("asking " + u.server.String())
	check := database.Task{Name: "check-upgrade", Script: u.path.check + roomScript, Env: u.folders(), Mounts: u.bothMounts(), Patience: time.Minute}
	if _, err := u.server.Run(ctx, u.Migration.Work.Probe(w), check); err != nil {
		return failed("cannot be upgraded", u.server, err)
	}
	if err := u.Migration.Work.Stop(ctx, w, slices.Concat(u.Migration.Stops, u.strangers)); err != nil {
		return err
	}
	stopped, err := inventory.FindContainer(ctx, u.Session, u.server.Container.ID)
	u.startedAt = stopped.Value.State.StartedAt
	return err
}

func (u *upgrade) folders() []string {
	return []string{"DATA=" + u.old.data, "OLD=" + u.old.within("/old"), "NEW=" + u.new.within("/new"), "COPIES=" + u.path.copies}
}

func (u *upgrade) bothMounts() []helper.Mount {
	return []helper.Mount{{Source: u.old.source, Target: "/old"}, {Source: u.new.source, Target: "/new", Write: true}}
}

// failed says what a helper's failure means.
func failed(what string, server database.Server, cause error) error {
	failure := client.AsError(cause)
	if _, said, ok := strings.Cut(failure.Message, "a helper container failed with exit code 1; "); ok {
		failure.Message = said
	}
	failure.Message = server.String() + " " + what + ": " + failure.Message
	return failure
}

// copyTo copies the old data folder to a path in a helper. Then it runs more of a script.
func (u *upgrade) copyTo(ctx context.Context, w *client.Writer, folder, then string, mounts ...helper.Mount) error {
	w.Say("copying the data")
	_, err := u.Migration.Work.Run(ctx, w, helper.Job{
		Image: u.server.Container.ImageID, Borrowed: true, Script: copyScript + then, Mounts: append(u.bothMounts(), mounts...),
		Env: append(u.folders(), "COPY="+folder, database.TaskVariable+"=copy"),
	})
	if err != nil {
		return failed("could not be copied", u.server, err)
	}
	return nil
}

// move fills the new storage and checks it. From then on the project's history, and not the work, answers for the stopped services.
func (u *upgrade) move(ctx context.Context, w *client.Writer) error {
	server, err := u.path.migrate(u, ctx, w)
	if err != nil {
		return err
	}
	w.Say("counting the rows of the new version")
	if u.after, err = server.Census(ctx, u.Migration.Work.Probe(w)); err != nil {
		return err
	}
	if engine := server.Engine; slices.Compare(majorOf(engine, u.after.Version), majorOf(engine, u.before.Version)) <= 0 {
		return client.Errorf(client.Conflict, "%s has %s %s, which is no later major version than %s", u.image, engine, u.after.Version, u.before.Version).WithHint("Name a later one.")
	}
	if faults := u.after.Differences(u.before); faults != nil {
		return lacking("the new data", faults)
	}
	if err := u.NoteUnwritten(ctx, u.Migration.Work.Probe(w), server); err != nil {
		return err
	}
	if err := u.shut(ctx, w, server); err != nil {
		return err
	}
	if err := cmp.Or(u.checkStillStopped(ctx), u.CheckUnchanged(ctx, u.After)); err != nil {
		return err
	}
	err = u.Migration.Work.Entrust(ctx, w, u.new.source, u.new.scratchPath(), u.Migration.Stops)
	u.Migration.HandedOver = err == nil
	return err
}

func lacking(what string, faults []string) error {
	return client.Errorf(client.UpstreamError, "%s does not hold what the old does: %s", what, strings.Join(faults[:min(len(faults), shownFaults)], "; ")).
		With("differences", len(faults)).WithHint("Tell the user.")
}

// checkStillStopped fails if the database has run since it was stopped, since it may then have taken writes that the copy lacks.
func (u *upgrade) checkStillStopped(ctx context.Context) error {
	found, err := inventory.FindContainer(ctx, u.Session, u.server.Container.ID)
	if now := found.Value.State; err == nil && (inventory.IsActive(now.Status) || now.StartedAt != u.startedAt) {
		return client.Errorf(client.Conflict, "%s was started during the upgrade, so the new data may lack writes", u.server.Container.Name).WithHint("Call again, and leave it stopped.")
	}
	return err
}

// serve starts a server in a helper, with the service's variables, options and other mounts, and waits for it to answer.
// The job has what differs, and as gives the port and the accounts. A failure names the version.
func (u *upgrade) serve(ctx context.Context, w *client.Writer, version string, job helper.Job, as database.Server) (database.Server, error) {
	w.Say("starting " + version + " on the side")
	c := u.server.Container
	job.Args, job.Env = slices.Concat(u.server.Options(), job.Args), slices.Concat(op.EnvEntries(without(u.variables, job.Env)), job.Env)
	for _, m := range c.Mounts {
		isSocket := strings.Contains(m.Destination+"/", "/run/") && !strings.Contains(m.Destination, "/run/secrets")
		holdsData := helper.Within(u.old.data, m.Destination) || helper.Within(m.Destination, u.new.target)
		if source := cmp.Or(m.Name, m.Source); source != "" && !inventory.IsAnonymousVolume(source) && !isSocket && !holdsData {
			job.Mounts = append(job.Mounts, helper.Mount{Source: source, Target: m.Destination})
		}
	}
	name, err := u.Migration.Work.Serve(ctx, w, job, u.settings.User)
	if err != nil {
		return as, err
	}
	var silence error
	for began := time.Now(); ; {
		found, err := inventory.FindContainer(ctx, u.Session, name)
		if err != nil {
			return as, err
		}
		as.Container = found.Value
		as.Container.Labels.Service = u.service
		switch {
		case !inventory.IsActive(as.Container.State.Status):
			return as, u.withLog(ctx, as.Container, client.Errorf(client.UpstreamError, "%s of %s ended as it started, with exit code %d", version, as, as.Container.State.ExitCode))
		case silence != nil && (!database.IsDown(silence) || time.Since(began) > bootPatience):
			return as, silence
		}
		if _, silence = as.Run(ctx, u.Migration.Work.Probe(w), database.Task{Name: "login", Patience: knockPatience}); silence == nil {
			return as, nil
		}
		op.Sleep(ctx, time.Second)
	}
}

// without returns the variables that entries do not set.
func without(variables map[string]string, entries []string) map[string]string {
	rest, set := map[string]string{}, database.VariablesOf(entries)
	for key, value := range variables {
		if _, replaced := set[key]; !replaced {
			rest[key] = value
		}
	}
	return rest
}

func (u *upgrade) withLog(ctx context.Context, c inventory.Container, failure *client.Error) error {
	if !u.Session.MayReadLogs() {
		return failure.WithHint("Tell the user.")
	}
	lines, _ := logs.LastLines(ctx, u.Session, c, 2*shownFaults) // The failure stands without them.
	return failure.With("log", lines).With("untrusted", logs.Untrusted).WithHint("Correct the cause in details.log, then call again.")
}

// shut stops a server in a helper, which must end in good order.
func (u *upgrade) shut(ctx context.Context, w *client.Writer, server database.Server) error {
	if _, err := w.Send(ctx, inventory.SwitchContainerRoute("stop").At(u.Session.Env.ID, server.Container.ID)); err != nil {
		return err
	}
	found, err := inventory.FindContainer(ctx, u.Session, server.Container.ID)
	if state := found.Value.State; err == nil && (inventory.IsActive(state.Status) || state.ExitCode != 0) {
		return u.withLog(ctx, found.Value, client.Errorf(client.UpstreamError, "%s did not shut down in good order on the new data", server))
	}
	return err
}

// verify makes sure that the service itself runs the new version on the new data. Its tables are in use again by then.
func (u *upgrade) verify(ctx context.Context, w *client.Writer) error {
	server, err := u.RunningServer(ctx, w, u.service)
	if err != nil {
		return u.Unverified(ctx, w, err)
	}
	now, err := server.Outline(ctx, u.Migration.Work.Probe(w))
	switch faults := now.Losses(u.after.Outline()); {
	case database.IsDown(err):
		return err
	case err != nil:
		return u.Unverified(ctx, w, err)
	case now.Version != u.after.Version:
		return client.Errorf(client.UpstreamError, "%s runs version %s, not %s", server, now.Version, u.after.Version)
	case faults != nil:
		return lacking("the new container", faults)
	}
	return nil
}

// stopAgain has the services start afresh on the old data, so that none goes on from what it saw of the new.
func (u *upgrade) stopAgain(ctx context.Context, w *client.Writer) error {
	if !u.Ending().Deployed {
		return nil
	}
	all, _ := inventory.AllContainers(ctx, u.Session) // Going back matters more.
	for _, stop := range helper.PlanStops(ctx, u.Session, op.Filter(u.Owned(all, u.After), func(c inventory.ContainerSummary) bool {
		return c.IsActive() && u.Current.Deploys(c.Labels.Service) && !c.Labels.IsOneOff()
	})) {
		_, _ = stop.Run(ctx, u.Session, w, u.Operation)
	}
	return nil
}
