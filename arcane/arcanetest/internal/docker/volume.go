package docker

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// Files maps relative paths to contents. Directories are implied; an empty one is a key that ends in a slash.
type Files map[string]string

// Entry is a file or a directory in Files.
type Entry struct {
	Path string
	Dir  bool
	Size int
}

// Walk lists every file and directory, sorted by path.
func (f Files) Walk() []Entry {
	entries := map[string]Entry{}
	for name, content := range f {
		if !strings.HasSuffix(name, "/") {
			entries[name] = Entry{Path: name, Size: len(content)}
		}
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			entries[dir] = Entry{Path: dir, Dir: true, Size: 4096}
		}
	}
	return slices.SortedFunc(maps.Values(entries), func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
}

// List returns the entries directly inside dir.
func (f Files) List(dir string) []Entry {
	return slices.DeleteFunc(f.Walk(), func(e Entry) bool { return path.Dir("/"+e.Path) != path.Clean("/"+dir) })
}

// Under returns a copy of the file, or the whole directory, called name.
func (f Files) Under(name string) Files {
	found := Files{}
	for key, content := range f {
		if isUnder(key, name) {
			found[key] = content
		}
	}
	return found
}

// Remove deletes the file, or the whole directory, called name.
func (f Files) Remove(name string) {
	for key := range f.Under(name) {
		delete(f, key)
	}
}

// Size is the sum of all contents.
func (f Files) Size() int {
	size := 0
	for _, content := range f {
		size += len(content)
	}
	return size
}

// Volume is a named or anonymous volume.
type Volume struct {
	Name            string
	Labels, Options map[string]string
	Anonymous       bool
	CreatedAt       time.Time
	Files           Files
}

// Volume finds a volume by name.
func (e *Engine) Volume(name string) (*Volume, error) {
	if v := Find(e.Volumes, func(v *Volume) bool { return v.Name == name }); v != nil {
		return v, nil
	}
	return nil, refusal("get %s: no such volume", name)
}

// CreateVolume returns the existing volume when the name is taken. Without a name the volume is anonymous.
func (e *Engine) CreateVolume(v Volume) (*Volume, error) {
	if existing, err := e.Volume(v.Name); err == nil {
		return existing, nil
	}
	if v.Name == "" {
		v.Name, v.Anonymous = NewID(), true
	}
	if !validName.MatchString(v.Name) {
		return nil, refusal(`create %s: %[1]q includes invalid characters for a local volume name, `+
			`only "[a-zA-Z0-9][a-zA-Z0-9_.-]" are allowed`, v.Name)
	}
	v.CreatedAt, v.Files = e.Now, Files{}
	e.disk.forget(Mountpoint(v.Name))
	e.Volumes = append(e.Volumes, &v)
	return &v, nil
}

// Mounting lists the ids of the containers, stopped ones too, that mount a volume.
func (e *Engine) Mounting(volume string) []string {
	ids := []string{}
	for _, c := range e.Containers {
		if slices.ContainsFunc(c.Mounts, func(m Mount) bool { return m.Source == volume }) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// RemoveVolume refuses a volume that any container mounts.
func (e *Engine) RemoveVolume(name string) error {
	v, err := e.Volume(name)
	if err != nil {
		return err
	}
	if users := e.Mounting(name); len(users) > 0 {
		return refusal("remove %s: volume is in use - [%s]", name, strings.Join(users, ", "))
	}
	e.Volumes = without(e.Volumes, v)
	return nil
}

// PruneVolumes takes every unused volume, named ones too, as Docker did before version 23.
func (e *Engine) PruneVolumes() (names []string, size int) {
	for _, v := range e.Volumes {
		if e.RemoveVolume(v.Name) == nil {
			names, size = append(names, v.Name), size+v.Files.Size()
		}
	}
	return names, size
}
