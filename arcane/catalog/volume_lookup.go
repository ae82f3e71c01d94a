package catalog

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

var listVolumesRoute = onHost("GET", "/volumes?includeInternal={all}")

// backupVolume holds every backup that Arcane has made.
const backupVolume = "arcane-backups"

var anonymousVolume = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A volume is Arcane's record of one volume.
type volume struct {
	// ID is the name again, and empty for a volume that does not exist.
	ID      string            `json:"id"`
	Name    string            `json:"name"`
	Driver  string            `json:"driver"`
	Options map[string]string `json:"options"`
	Labels  knownLabels       `json:"labels"`
	Created string            `json:"createdAt"`
	InUse   bool              `json:"inUse"`
	// Size is filled in only when one volume is read.
	Size int64 `json:"size"`
}

// identity offers a prefix only of an anonymous volume's name: "data" must not delete "database".
func (v volume) identity() (string, []string) {
	if anonymousVolume.MatchString(v.Name) {
		return v.Name, nil
	}
	return "", []string{v.Name}
}

func (v volume) target(s *Session) Target {
	target := s.target("volume", v.ID, v.Name, v.Labels.Project)
	target.Arcane = v.Name == backupVolume
	return target
}

// allVolumes returns every volume by name, those that Arcane hides too.
func allVolumes(ctx context.Context, s *Session) ([]volume, error) {
	all, err := getAll[volume](ctx, s.Arcane, listVolumesRoute.At(s.Env.ID, "true"))
	slices.SortFunc(all, func(a, b volume) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

func findVolume(ctx context.Context, s *Session, ref string) (volume, error) {
	return find[volume](ctx, s, "volume", ref, listVolumesRoute.At(s.Env.ID, "true"))
}

// volumeCalled returns the one of all with that name, or one that does not exist.
func volumeCalled(all []volume, name string) volume {
	return append(keep(all, func(v volume) bool { return v.Name == name }), volume{Name: name})[0]
}

// mounting returns the containers that mount a volume, Arcane's helpers aside.
func mounting(containers []containerSummary, name string) []containerSummary {
	return keep(containers, func(c containerSummary) bool { return !c.Labels.isHelper() && slices.Contains(namedMounts(c), name) })
}
