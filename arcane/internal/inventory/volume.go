package inventory

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

var ListVolumesRoute = op.OnHost("GET", "/volumes?includeInternal={all}")

// BackupVolume holds every backup that Arcane has made.
const BackupVolume = "arcane-backups"

var AnonymousVolume = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A Volume is Arcane's record of one volume.
type Volume struct {
	// ID is the name again, and empty for a volume that does not exist.
	ID      string            `json:"id"`
	Name    string            `json:"name"`
	Driver  string            `json:"driver"`
	Options map[string]string `json:"options"`
	Labels  Labels            `json:"labels"`
	Created string            `json:"createdAt"`
	InUse   bool              `json:"inUse"`
	// Size is filled in only when one volume is read.
	Size int64 `json:"size"`
}

// Identity offers a prefix only of an anonymous volume's name: "data" must not delete "database".
func (v Volume) Identity() (string, []string) {
	if AnonymousVolume.MatchString(v.Name) {
		return v.Name, nil
	}
	return "", []string{v.Name}
}

func (v Volume) Target(s *op.Session) op.Target {
	target := s.Target(op.KindVolume, v.ID, v.Name, v.Labels.Project)
	target.Arcane = v.Name == BackupVolume
	return target
}

// AllVolumes returns every volume by name, those that Arcane hides too.
func AllVolumes(ctx context.Context, s *op.Session) ([]Volume, error) {
	all, err := op.GetAll[Volume](ctx, s.Arcane, ListVolumesRoute.At(s.Env.ID, "true"))
	slices.SortFunc(all, func(a, b Volume) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

func FindVolume(ctx context.Context, s *op.Session, ref string) (Volume, error) {
	return op.FindIn[Volume](ctx, s, op.KindVolume, ref, ListVolumesRoute.At(s.Env.ID, "true"))
}

// VolumeNamed returns the one of all with that name, or one that does not exist.
func VolumeNamed(all []Volume, name string) Volume {
	return append(op.Filter(all, func(v Volume) bool { return v.Name == name }), Volume{Name: name})[0]
}

// ContainersMounting returns the containers that mount a volume, Arcane's helpers aside.
func ContainersMounting(containers []ContainerSummary, name string) []ContainerSummary {
	return op.Filter(containers, func(c ContainerSummary) bool { return !c.Labels.IsHelper() && slices.Contains(NamedMounts(c), name) })
}

var DeleteVolumeRoute = op.OnHost("DELETE", "/volumes/{name}")
