package diagnose

import (
	"context"
	"slices"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/diagnose"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/logs"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// What one diagnosis may cost.
const (
	requestsPerHost    = 8
	requestsPerSuspect = 3
	// maxLogs is more than the causes that fit in a result.
	maxLogs     = 100
	readsAtOnce = 32
	// logDepth is how many of a log's last lines are searched for evidence.
	logDepth = 2000
	// secondLookAfter gives a crash loop the time to crash again.
	secondLookAfter = time.Second
	// inquiryTime bounds the reads that follow the lists. What is known by then is the answer.
	inquiryTime = time.Minute
)

var getImageRoute = op.OnHost("GET", "/images/{id}")

// permissions names the operation that a caller must be allowed, for a part to be read on their behalf.
var permissions = map[diagnose.Part]string{
	diagnose.PartLog: "container.logs", diagnose.PartHistory: "event.list", diagnose.PartDeploys: "event.list", diagnose.PartDefinition: "project.get",
	diagnose.PartImageArchitecture: "image.get", diagnose.PartNetworks: "network.list", diagnose.PartVolumes: "volume.list",
}

func (v *visit) mayRead(operation string) bool {
	return operation == "" || v.s.Caller.Allow(operation) == nil
}

// inquire asks the rules, reads what they want, and asks again, until they want
// nothing more or the requests are spent. Nothing is read twice.
func (v *visit) inquire(ctx context.Context) diagnose.Report {
	ctx, cancel := context.WithTimeout(ctx, inquiryTime)
	defer cancel()
	tried, suspects, logsRead := map[diagnose.Read]bool{}, 0, 0
	version, _ := v.s.Arcane.Version(ctx) // The lists have been read, so it is known.
	possible := func(read diagnose.Read) bool {
		read.Urgency = 0
		return !tried[read] && v.mayRead(permissions[read.Part]) && (read.Part != diagnose.PartLog || logsRead < maxLogs) &&
			(read.Part != diagnose.PartDeploys || arcane.By[string](listDeploysRoute).In(version.Dialect) != "")
	}
	for {
		v.host.Mask = v.s.Mask.WithEnv(v.secrets)
		report := diagnose.Explain(&v.host)
		wants := slices.DeleteFunc(append(v.wantedForResult(), report.Wants...), func(read diagnose.Read) bool { return !possible(read) })

		suspects = max(suspects, report.Suspects)
		left := requestsPerHost + requestsPerSuspect*suspects - v.requests
		// What is probably well waits for the rest, and gets only what broken containers have left over.
		needed := len(wants) > 0 && wants[0].Urgency == diagnose.Needed
		if !needed {
			left = requestsPerHost + requestsPerSuspect*brokenContainers(report) - v.requests
		}
		if len(wants) == 0 || left <= 0 || ctx.Err() != nil {
			if len(wants) > 0 && v.host.Thorough {
				v.Notes = append(v.Notes, "In "+v.host.Env+", not all that is stopped was looked into; params.deep does that")
			}
			return report
		}
		if !needed {
			left = (left + 1) / 2 // The rest is for following up what these show.
		}
		var tasks []func()
		slots := make(chan struct{}, readsAtOnce)
		for _, read := range wants {
			if len(tasks) == left || needed != (read.Urgency == diagnose.Needed) {
				break
			}
			if !possible(read) {
				continue
			}
			if read.Urgency = 0; read.Part == diagnose.PartLog {
				logsRead++
			}
			tried[read], tasks = true, append(tasks, func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				v.read(ctx, read)
			})
		}
		v.requests += len(tasks)
		op.Together(tasks...)
	}
}

func brokenContainers(report diagnose.Report) int {
	return len(op.Filter(report.Problems, func(p diagnose.Problem) bool { return p.Container != nil && p.Container.State != diagnose.Absent }))
}

// wantedForResult asks for the log that the result shows, whatever the rules make of its container.
func (v *visit) wantedForResult() []diagnose.Read {
	i := slices.IndexFunc(v.host.Containers, func(c *diagnose.Container) bool { return c.ID == v.showsLogOf })
	switch {
	case i < 0 || v.host.Containers[i].State == diagnose.Created:
		return nil
	case v.host.Containers[i].Details == nil:
		return []diagnose.Read{{Part: diagnose.PartDetails, Container: v.host.Containers[i]}}
	}
	return []diagnose.Read{{Part: diagnose.PartLog, Container: v.host.Containers[i]}}
}

// read makes one request, and adds its answer to the snapshot.
func (v *visit) read(ctx context.Context, read diagnose.Read) {
	probe, keep, err := v.fetch(ctx, read)
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case err == nil:
		keep()
	case arcane.Is(err, arcane.NotFound) && read.Part == diagnose.PartDetails:
		// It was removed since it was listed, as every deploy does to some.
		v.host.Containers = slices.DeleteFunc(v.host.Containers, func(c *diagnose.Container) bool { return c == read.Container })
	case !arcane.Is(err, arcane.Forbidden) || read.Part <= diagnose.PartLog:
		v.answered(v.s, probe, err)
	}
}

// fetch returns the name of a read for the case that it fails, and the function that keeps its answer.
func (v *visit) fetch(ctx context.Context, read diagnose.Read) (probe string, keep func(), err error) {
	s, c := v.s, read.Container
	switch read.Part {
	case diagnose.PartSecondLook:
		op.Sleep(ctx, secondLookAfter)
		fallthrough
	case diagnose.PartDetails:
		seen, err := inspect(ctx, s, c.ID)
		return "container details", func() {
			seen.update(c)
			v.inspected[c.ID], v.secrets = seen, append(v.secrets, seen.Config.Env...)
		}, err
	case diagnose.PartLog:
		v.mu.Lock()
		seen := v.inspected[c.ID]
		v.mu.Unlock()
		lines, err := logs.ReadUnmasked(ctx, s, seen.Container, logDepth)
		evidence := make([]diagnose.Line, len(lines))
		for i, line := range lines {
			evidence[i] = diagnose.Line{At: line.At, Text: line.Text}
		}
		log := diagnose.NewLog(evidence)
		return "logs of " + c.Name, func() { c.Log, v.lastLines[c.ID] = log, slices.Clone(lines[max(len(lines)-deepLogLines, 0):]) }, err
	case diagnose.PartHistory:
		history, err := readHistory(ctx, s)
		return "events", func() { v.host.History = history }, err
	case diagnose.PartDeploys:
		deploys, err := lastDeploys(ctx, s)
		return "activities", func() { noteDeploys(v.host.Projects, deploys) }, err
	case diagnose.PartDefinition:
		files, err := readProject(ctx, s, read.Project.ID)
		definition := files.definition()
		return "files of " + read.Project.Name, func() { read.Project.Definition, v.secrets = definition, append(v.secrets, files.secrets()...) }, err
	case diagnose.PartImageArchitecture:
		image, err := arcane.Get[struct {
			Architecture string `json:"architecture"`
		}](ctx, s.Arcane, getImageRoute.At(s.Env.ID, c.ImageID))
		return "image of " + c.Name, func() { v.host.ImageArchitectures[c.ImageID] = image.Architecture }, err
	case diagnose.PartNetworks:
		names, err := readNames(ctx, s, inventory.ListNetworksRoute.At(s.Env.ID))
		return "networks", func() { v.host.Networks = names }, err
	default:
		names, err := readNames(ctx, s, inventory.ListVolumesRoute.At(s.Env.ID, "true"))
		return "volumes", func() { v.host.Volumes = names }, err
	}
}

func readNames(ctx context.Context, s *op.Session, list arcane.Request) (map[string]bool, error) {
	rows, err := op.GetAll[struct {
		Name string `json:"name"`
	}](ctx, s.Arcane, list)
	names := map[string]bool{}
	for _, row := range rows {
		names[row.Name] = true
	}
	return names, err
}
