package rehearsal

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/database"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

// An answer is what one database has said that it holds.
type answer struct {
	server database.Server
	census database.Census
	err    error
}

func (a answer) service() string { return a.server.Container.Labels.Service }

func (a answer) isRedis() bool { return a.server.Engine == inventory.Redis }

func (a answer) unasked() string {
	return "what " + a.server.String() + " holds is not known, since " + client.AsError(a.err).Message
}

// Databases returns a running container of each of a project's services that is a database which can be asked.
func Databases(ctx context.Context, st *project.Stack) (servers []database.Server, err error) {
	containers, err := inventory.Inspect(ctx, st.Session, op.Filter(st.Containers, func(c inventory.ContainerSummary) bool { return c.State == "running" }))
	return op.Filter(database.ServersAmong(containers), func(server database.Server) bool { return server.Container.Labels.Replica <= "1" }), err
}

func (g *Stage) ask(ctx context.Context, servers []database.Server) []answer {
	return op.Map(servers, func(server database.Server) answer {
		g.writer.Say("asking " + server.String() + " what it holds")
		census, err := server.Census(ctx, g.work.Probe(g.writer))
		if err != nil {
			return answer{server: server, err: g.retell(err)}
		}
		return answer{server: server, census: census}
	})
}

// askCopy asks each of the copy's databases.
func (g *Stage) askCopy(ctx context.Context) ([]answer, error) {
	servers, err := Databases(ctx, g.scratch)
	return g.ask(ctx, servers), err
}

// lacksFilesOf reports whether the copy began without any file of a service of the original, and whether that service has some that were left out.
func (g *Stage) lacksFilesOf(service string) (lacks, leftOut bool) {
	return g.copy.LacksFilesOf(op.Find(g.original.Containers, func(c inventory.ContainerSummary) bool { return c.Labels.Service == service }))
}

// isCache reports whether a database is one that is meant to start empty.
func (g *Stage) isCache(a answer) bool {
	lacks, leftOut := g.lacksFilesOf(a.service())
	return a.isRedis() && lacks && !leftOut
}

// lostData returns what the copy's databases held before a change, and no longer do.
func (g *Stage) lostData(ctx context.Context, before []answer) (lost, doubts []string, err error) {
	for _, was := range op.Filter(before, func(was answer) bool { return was.err != nil }) {
		doubts = append(doubts, was.unasked())
	}
	before = op.Filter(before, func(was answer) bool { return was.err == nil && !g.isCache(was) })
	if len(before) == 0 {
		return nil, doubts, nil
	}
	servers, err := Databases(ctx, g.scratch)
	if err != nil {
		return nil, nil, err
	}
	for _, was := range before {
		same := op.Filter(servers, func(server database.Server) bool { return server.Container.Labels.Service == was.service() })
		for _, is := range g.ask(ctx, same) {
			switch losses := is.census.Losses(was.census); {
			case database.IsDown(is.err), database.IsRefused(is.err):
				lost = append(lost, client.AsError(is.err).Message)
			case is.err != nil:
				doubts = append(doubts, is.unasked())
			case losses != nil:
				lost = append(lost, is.server.String()+" has lost its data: "+strings.Join(losses, ", "))
			}
		}
	}
	return lost, doubts, nil
}

// A Holding is what one of a copy's databases holds, beside what the project's own does now.
type Holding struct {
	Service      string           `json:"service"`
	Engine       string           `json:"engine"`
	Holds        *database.Totals `json:"holds,omitzero"`
	ProjectHolds *database.Totals `json:"projectHolds,omitzero"`
}

// An Audit says whether a copy's databases have the project's data.
type Audit struct {
	Holdings []Holding
	// Faults show that they do not. Unproven are the reasons why it is not known, and Remarks what else differs.
	Faults, Unproven, Remarks []string
}

// Audit asks the copy's databases, and compares each with the project's own, if that is among originals.
// The project's data has been in use since the copy's was saved, so only a database that has lost everything is a fault.
func (g *Stage) Audit(ctx context.Context, originals []database.Server) (audit Audit, err error) {
	answers, err := g.askCopy(ctx)
	for _, is := range answers {
		original := answer{err: client.Errorf(client.NotFound, "it does not run")}
		for _, asked := range g.ask(ctx, op.Filter(originals, func(server database.Server) bool { return server.Container.Labels.Service == is.service() })) {
			original = asked
		}
		audit.Holdings = append(audit.Holdings, Holding{is.service(), is.server.Engine, is.totals(), original.totals()})
		if !g.isCache(is) {
			lacksFiles, _ := g.lacksFilesOf(is.service())
			audit.compare(is, original, lacksFiles)
		}
	}
	return audit, err
}

func (a answer) totals() *database.Totals {
	if a.err != nil {
		return nil
	}
	return new(a.census.Totals())
}

func (audit *Audit) compare(is, original answer, lacksFiles bool) {
	name := is.server.String()
	theirs, ours := original.census.Totals(), is.census.Totals()
	common := original.census // A database may have been made since, so one that the copy lacks is no sure fault.
	common.Databases = maps.Clone(common.Databases)
	maps.DeleteFunc(common.Databases, func(name string, _ database.Contents) bool {
		_, exists := is.census.Databases[name]
		return !exists
	})
	missing := is.census.Losses(original.census)
	switch losses := is.census.Losses(common); {
	case database.IsDown(is.err) && original.err == nil:
		audit.Faults = append(audit.Faults, client.AsError(is.err).Message)
	case is.err != nil:
		audit.Unproven = append(audit.Unproven, is.unasked())
	case original.census.IsEmpty() && is.census.IsEmpty():
		if !is.isRedis() { // All its keys may be ones that expire.
			audit.Unproven = append(audit.Unproven, name+" holds no row")
		}
	case is.census.IsEmpty():
		audit.Faults = append(audit.Faults, fmt.Sprintf("%s is empty, and the project's has %s", name, amountOf(theirs)))
	case lacksFiles && original.err == nil: // A program has filled a new database with its own beginnings.
		audit.Faults = append(audit.Faults, "it has none of the files of "+name)
	case losses != nil:
		audit.Faults = append(audit.Faults, name+" lacks what the project's has: "+strings.Join(losses, ", "))
	case missing != nil:
		audit.Unproven = append(audit.Unproven, "in "+name+", "+strings.Join(missing, ", ")+" (if that is newer than the set, take a new one)")
	case 2*(ours.Rows+ours.Keys) < theirs.Rows+theirs.Keys, len(common.Databases) < theirs.Databases:
		audit.Remarks = append(audit.Remarks, fmt.Sprintf("%s has %s, and the project's now has %s", name, amountOf(ours), amountOf(theirs)))
	}
}

func amountOf(sum database.Totals) string {
	if sum.Keys > 0 {
		return fmt.Sprintf("%d keys", sum.Keys)
	}
	return fmt.Sprintf("%d rows in %d databases", sum.Rows, sum.Databases)
}
