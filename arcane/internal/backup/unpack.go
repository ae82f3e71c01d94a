package backup

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/helper"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/needs"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

const verifyScript = `for archive in "$@"; do
	tar -tzf "$archive" >/dev/null || { printf '%s is damaged\n' "${archive##*/}" >&2; exit 1; }
done`

// IsDamage reports whether err is Verify's finding that an archive is damaged.
func IsDamage(err error) bool {
	return err != nil && strings.Contains(err.Error(), ".tar.gz is damaged")
}

// Verify reads each of a set's archives to its checksum.
func Verify(ctx context.Context, w *arcane.Writer, k *helper.Work, set Set) error {
	job := helper.Job{Script: verifyScript, Mounts: []helper.Mount{storeMount(false)}}
	for i := range set.Parts {
		job.Args = append(job.Args, set.archivePath(i))
	}
	w.Say("checking the archives of " + set.ID)
	_, err := k.Run(ctx, w, job)
	return err
}

func (set Set) archivePath(part int) string {
	return "/store" + folderOf(set.Project) + "/" + set.archive(part)
}

// unpackScript takes three words for each part: its archive, its kind, and where it goes.
// The project's files are unpacked over what is there, and all else replaces it.
// The project's own folder keeps its compose file meanwhile, or Arcane would forget the project.
const unpackScript = helper.EmptyFunction + noLinksFunction + `while test $# != 0; do
	into=$3
	case $2 in
	file) rm -rf "$into"; into=${into%/*} ;;
	volume | folder) empty "$into" ;;
	project)
		for entry in "$into"/* "$into"/.[!.]* "$into"/..?*; do
			case ${entry##*/} in .env | *compose*.y*ml) ;; *) rm -rf "$entry" ;; esac
		done ;;
	esac
	mkdir -p "$into"
	tar -xzf "$1" -C "$into"
	shift 3
done
no_links`

// A Placement says where each of a set's parts goes back to.
type Placement struct {
	set Set
	st  *stack.Stack
	// Parts are the set's, but an anonymous volume has the name of the one that is in its place now.
	Parts []Part
	// Missing are the volumes that have to be made first.
	Missing []inventory.VolumeDefinition
}

// Place works out where a set's parts go in the project as it is now.
func Place(st *stack.Stack, set Set, contents Contents) *Placement {
	p := &Placement{set: set, st: st, Parts: slices.Clone(set.Parts)}
	present := findMounts(st.Containers, st.Current.Model, "")
	for i, part := range p.Parts {
		if part.Kind != Volume {
			continue
		}
		for _, m := range op.Filter(present, func(m *mount) bool { return part.Place != nil && m.Place != nil }) {
			if m.Place.Service == part.Place.Service && m.Place.Replica == part.Place.Replica && m.Place.Path == part.Place.Path {
				p.Parts[i].Name, p.Parts[i].Place = m.Name, m.Place
			}
		}
		if name := p.Parts[i].Name; st.VolumeNamed(name).ID == "" {
			definitions := append(op.Filter(contents.Volumes, func(v inventory.VolumeDefinition) bool { return v.Name == name }), inventory.VolumeDefinition{Name: name})
			p.Missing = append(p.Missing, definitions[0])
		}
	}
	return p
}

// AnonymousVolumes returns those that hold the restored data of their places.
func (p *Placement) AnonymousVolumes() (volumes []history.AnonymousVolume) {
	for _, part := range op.Filter(p.Parts, func(part Part) bool { return part.Place != nil }) {
		volumes = append(volumes, *part.Place)
	}
	return volumes
}

// Names returns the names of the parts.
func (p *Placement) Names() (names []string) {
	for _, part := range p.Parts {
		names = append(names, part.Name)
	}
	return names
}

// Stakeholders returns what a restore of the parts overwrites: the volumes, and the
// containers and projects outside this one whose data they are too. It refuses while
// such a container runs.
func (p *Placement) Stakeholders(ctx context.Context) (targets []op.Target, err error) {
	st, s := p.st, p.st.Session
	protected, err := needs.OfProtected(ctx, s)
	if err != nil {
		return nil, err
	}
	folder := helper.HostPath(st.Host.Containers, st.Path)
	strangers := op.Filter(st.Host.Containers, func(c inventory.ContainerSummary) bool { return !has(st.Containers, c) })
	for _, part := range p.Parts {
		users := usersOf(strangers, part, folder, false, false)
		if active := op.Filter(users, inventory.ContainerSummary.IsActive); len(active) > 0 {
			return nil, inventory.InUseError(string(part.Kind), part.Name, active).
				Suggest("They are not part of the project. Stop them, restore, then start them.", s.NextCall("container.stop", active[0].Name()))
		}
		targets = append(targets, st.TargetsOf(users)...)
		if part.Kind == Volume {
			targets = slices.Concat(targets, []op.Target{st.VolumeNamed(part.Name)}, protected.Volume(part.Name))
		}
		for _, other := range st.Host.Projects {
			if part.isPath() && other.ID != st.ID && helper.Within(part.source(folder), helper.HostPath(st.Host.Containers, other.Path)) {
				targets = append(targets, s.Target(op.KindProject, other.ID, other.Name, inventory.ComposeName(other.Name)))
			}
		}
	}
	return targets, nil
}

// Unpack makes the missing volumes and puts the parts back. projectPath is the
// project's folder as Arcane sees it. Without withFiles, the project's files stay as they are.
func (p *Placement) Unpack(ctx context.Context, w *arcane.Writer, k *helper.Work, projectPath string, withFiles bool) error {
	for _, definition := range p.Missing {
		if _, err := w.Send(ctx, definition.CreateRequest(p.st.Session)); err != nil {
			return err
		}
	}
	folder := helper.HostPath(p.st.Host.Containers, projectPath)
	job := helper.Job{Script: unpackScript, Mounts: []helper.Mount{storeMount(false)}}
	for i, part := range p.Parts {
		source, into, kind := part.source(folder), mountPoint(i), string(part.Kind)
		switch {
		case part.Kind == ProjectFiles && !withFiles:
			continue
		case part.Kind == File: // A file that is itself mounted cannot be replaced.
			source, into = path.Dir(source), into+"/"+path.Base(source)
		case part.Name == ".":
			kind = "project"
		}
		job.Args, job.Mounts = append(job.Args, p.set.archivePath(i), kind, into), append(job.Mounts, helper.Mount{Source: source, Target: mountPoint(i), Write: true})
	}
	w.Say("restoring " + p.set.ID)
	_, err := k.Run(ctx, w, job)
	return err
}
