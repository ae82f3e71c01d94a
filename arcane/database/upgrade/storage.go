package upgrade

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/database"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

const (
	// From this version on, PostgreSQL's image keeps its data in a folder for each version, and wants their parent mounted.
	firstVersionedPath = 18
	versionedParent    = "/var/lib/postgresql"

	// maxNames bounds the names that are tried for the new storage. Earlier attempts may have left theirs.
	maxNames = 20
)

// A storage is a volume or a folder that holds a database's data.
type storage struct {
	// source is the volume's name, or the folder on the host.
	source string
	// declared is how the files have it. It is zero if only the image asks for it.
	declared compose.Storage
	// target is where the service has it, and data the data folder, at or within that.
	target, data string
}

func (s storage) isFolder() bool { return path.IsAbs(s.source) }

// within returns the data folder for a helper that has the storage at target.
func (s storage) within(target string) string { return target + strings.TrimPrefix(s.data, s.target) }

func (s storage) scratchPath() helper.ScratchPath {
	return helper.ScratchPath{Source: path.Dir(s.source), Path: path.Base(s.source)}
}

// findStorage locates the data, and refuses what cannot be moved as one.
func (u *upgrade) findStorage() error {
	c := u.server.Container
	data := u.path.dataFolder(u.server)
	mount, ok := database.MountOf(c, data)
	if !ok {
		return u.unsupported("its data is not in a volume or folder at the place where the official image has it")
	}
	u.old = storage{source: cmp.Or(mount.Name, path.Clean(mount.Source)), target: mount.Destination, data: data}
	u.old.declared = op.Find(u.settings.Storage, func(s compose.Storage) bool { return s.Target == mount.Destination })
	if u.old.isFolder() && (!u.old.declared.IsBind || helper.Within(u.HostFolder(), u.old.source)) {
		return u.unsupported("its data has no folder of its own in the project's files")
	}
	for _, other := range c.Mounts {
		if other != mount && helper.Within(other.Destination, mount.Destination) {
			return u.unsupported("it has another mount within its data, at " + other.Destination)
		}
	}
	for _, other := range u.Host.Containers {
		if other.ID != c.ID && !other.Labels.IsHelper() && slices.Contains(inventory.MountSources(other), u.old.source) {
			return u.unsupported(other.Name() + " mounts its data too, and would be left with the old")
		}
	}
	return nil
}

// chooseStorage names the new storage after the old one and the version.
func (u *upgrade) chooseStorage(ctx context.Context) error {
	u.new.target, u.new.data = u.old.target, u.old.data
	if _, chosen := u.settings.Variables["PGDATA"]; u.server.Engine == inventory.PostgreSQL && u.to[0] >= firstVersionedPath && !chosen {
		u.new.target, u.new.data = versionedParent, path.Join(versionedParent, u.to.String(), "docker")
	}
	var endings []string
	for n := 1; n <= maxNames; n++ {
		endings = append(endings, strings.TrimSuffix("-"+u.to.String()+"-"+strconv.Itoa(n), "-1"))
	}
	named := func(old, ending string) string { return strings.TrimSuffix(old, "-"+u.from.String()) + ending }
	folders := op.Map(endings, func(ending string) string { return named(u.old.source, ending) })
	var found map[string]helper.Entry
	if s := u.Session; u.old.isFolder() && s.Look != nil && helper.Pulls(s, u.images) == nil {
		if err := s.Caller.Refusal(u.Operation, &op.Change{Targets: u.Targets(u.Current)}); err != nil { // Such a call runs no helper.
			return err
		}
		err := helper.Look(ctx, s, u.Name, func(p helper.Probe) (err error) { found, err = survey(ctx, p, folders); return err })
		if err != nil {
			return err
		}
	}
	for i, ending := range endings {
		source := named(cmp.Or(u.old.declared.Source, u.service+"-data"), ending)
		u.new.declared, u.new.source = compose.Storage{Source: source, Target: u.new.target, IsBind: u.old.isFolder()}, folders[i]
		taken := found[path.Base(folders[i])] != helper.Entry{}
		if !u.old.isFolder() {
			u.new.source = u.Current.Model.Name + "_" + source
			taken = u.VolumeNamed(u.new.source).ID != "" || slices.ContainsFunc(u.Current.Model.Volumes, func(v compose.Resource) bool { return v.Key == source })
		}
		if !taken {
			return nil
		}
	}
	return client.Errorf(client.Conflict, "%s exists already, as does each name before it", u.new.source).WithHint("Nothing was changed. Delete what earlier attempts have left.")
}

// survey says, by name, what is at the paths of some folders that have one parent.
func survey(ctx context.Context, p helper.Probe, folders []string) (map[string]helper.Entry, error) {
	site := &helper.Site{Source: path.Dir(folders[0]), Entries: map[string]helper.Entry{}}
	for _, folder := range folders {
		site.Entries[path.Base(folder)] = helper.Entry{}
	}
	return site.Entries, p.Survey(ctx, []*helper.Site{site})
}

// draft returns the project's files with the new storage and the new image.
func (u *upgrade) draft(ctx context.Context) (project.Blueprint, error) {
	// The image's own volume may have lain within a mount that held nothing, and is the one to replace.
	replaced := cmp.Or(op.Find(u.settings.Storage, func(s compose.Storage) bool { return s.Target == u.new.target }), u.old.declared)
	if replaced != u.old.declared && u.old.declared != (compose.Storage{}) {
		return project.Blueprint{}, u.unsupported("it has mounts at both " + u.old.target + " and " + u.new.target)
	}
	files, err := compose.Remount(u.Current.Source, u.service, replaced, u.new.declared)
	if err != nil {
		return project.Blueprint{}, u.unsupported(err.Error())
	}
	var others []project.SavedFile
	for name, text := range files.Folder.Text {
		if text != u.Current.Source.Folder.Text[name] {
			others = append(others, project.SavedFile{Path: name, Content: text})
		}
	}
	after, err := u.Draft(ctx, u.Name, project.Files{Compose: files.Compose, Override: files.Override, Env: files.Env}, others)
	if err != nil {
		return after, err
	}
	return u.WithImages(ctx, after, map[string]string{u.service: u.image})
}

// provide makes the new storage, which goes again unless the work entrusts it.
func (u *upgrade) provide(ctx context.Context, w *client.Writer) error {
	if !u.new.isFolder() {
		labels := map[string]string{inventory.ProjectLabel: u.Current.Model.Name, inventory.VolumeKeyLabel: u.new.declared.Source}
		return u.Migration.Work.ProvideVolume(ctx, w, inventory.VolumeDefinition{Name: u.new.source, Labels: labels})
	}
	found, err := survey(ctx, u.Migration.Work.Probe(w), []string{u.new.source})
	if err != nil {
		return err
	}
	if found[path.Base(u.new.source)] != (helper.Entry{}) {
		return client.Errorf(client.Conflict, "%s exists already", u.new.source).WithHint("Call again, which chooses another name.")
	}
	return u.Migration.Work.Discard(u.new.scratchPath()) // Docker makes it for the first helper that mounts it.
}

// checkImage makes sure that the new image would keep its data in the new storage. Otherwise it would start empty.
func (u *upgrade) checkImage(ctx context.Context) error {
	found, err := inventory.FindImage(ctx, u.Session, u.image)
	if err != nil {
		return err
	}
	image, err := client.Get[struct {
		Config struct {
			Env     []string            `json:"env"`
			Volumes map[string]struct{} `json:"volumes"`
		} `json:"config"`
	}](ctx, u.Session.Arcane, inventory.GetImageRoute.At(u.Session.Env.ID, found.ID))
	if err != nil {
		return err
	}
	u.imageID = found.ID
	if u.server.Engine == inventory.PostgreSQL {
		u.new.data = path.Clean(cmp.Or(u.variables["PGDATA"], database.VariablesOf(image.Config.Env)["PGDATA"]))
	}
	holder := u.new.target
	for volume := range image.Config.Volumes {
		if helper.Within(u.new.data, volume) && len(volume) > len(holder) {
			holder = volume
		}
	}
	if holder != u.new.target || !helper.Within(u.new.data, holder) {
		return client.Errorf(client.Unsupported, "%s keeps its data in %s, which a mount at %s would not hold", u.image, u.new.data, u.new.target).
			WithHint("Give the service its present data folder as PGDATA, then call again.")
	}
	return nil
}
