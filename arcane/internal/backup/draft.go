package backup

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/deploy"
	"github.com/rarcane-go/rarcane/arcane/internal/helper"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

// DefaultSizeLimit is the size in bytes above which a mount is left out unless it is named.
const DefaultSizeLimit = 10 << 30

// Options say how a set differs from the usual one.
type Options struct {
	// Live copies without stopping anything.
	Live             bool
	Label            string
	Include, Exclude []string
	SizeLimit        int64
	// Overwritten makes it the safety set for a restore of these parts. It then
	// has them whatever their size, and stops the whole project.
	Overwritten []Part
	Safety      bool
}

// A Draft is a set that has been worked out, and not yet taken.
type Draft struct {
	Options
	st *stack.Stack
	// folder is the project's folder on the host.
	folder string
	mounts []*mount
	images []history.Service
	pulls  []string
	// free is the room on the host's disk, once it has been asked for.
	free *int64
}

// NewDraft works out, by reading alone, what a set of the project would hold.
func NewDraft(ctx context.Context, st *stack.Stack, options Options) (*Draft, error) {
	s := st.Session
	d := &Draft{Options: options, st: st, folder: helper.HostPath(st.Host.Containers, st.Path)}
	d.SizeLimit = cmp.Or(d.SizeLimit, DefaultSizeLimit)
	d.mounts = findMounts(st.Containers, st.Current.Model, d.folder)
	for _, part := range options.Overwritten {
		if part.Kind == ProjectFiles {
			continue
		}
		i := slices.IndexFunc(d.mounts, func(m *mount) bool { return m.Name == part.Name })
		if i < 0 {
			i, d.mounts = len(d.mounts), append(d.mounts, &mount{Part: part})
		}
		d.mounts[i].wanted = true
	}
	d.mounts = op.Filter(d.mounts, func(m *mount) bool {
		return m.Kind == Volume && st.VolumeNamed(m.Name).ID != "" || m.Kind != Volume && (st.ID != "" || !m.inProject())
	})
	if err := d.choose(); err != nil {
		return nil, err
	}
	if st.ID != "" {
		d.mounts = slices.Insert(d.mounts, 0, &mount{Part: Part{Kind: ProjectFiles, Name: projectFilesName}})
	}

	var sizes map[string]int64
	var images []inventory.Image
	err := op.TryTogether(
		func() (err error) {
			if slices.ContainsFunc(d.mounts, func(m *mount) bool { return m.Kind == Volume }) {
				sizes, err = inventory.VolumeSizes(ctx, s)
			}
			return err
		},
		func() (err error) {
			if images, err = inventory.AllImages(ctx, s); err == nil {
				d.images, err = deploy.ImagesOf(ctx, st, images)
			}
			return err
		},
		func() error {
			if !d.Safety { // The room for a safety set is asked for when it is taken.
				d.free = new(FreeSpace(ctx, s))
			}
			return nil
		},
	)
	for _, m := range d.mounts {
		// Docker measures only what is in its own folder.
		if size, known := sizes[m.Name]; known && m.Kind == Volume && len(inventory.VolumeNamed(st.Host.Volumes, m.Name).Options) == 0 {
			d.setSize(m, size)
		}
	}
	d.pulls = helper.Pulls(s, images)
	return d, err
}

// choose decides what is left out for any reason but its size.
func (d *Draft) choose() error {
	for _, name := range slices.Concat(d.Include, d.Exclude) {
		named := op.Filter(d.mounts, func(m *mount) bool { return m.answersTo(name, d.st.Current.Model.Name, d.folder) })
		if len(named) == 0 {
			return arcane.Errorf(arcane.InvalidParams, "project %s mounts nothing called %.100q", d.st.Name, name).
				WithHint("Use a name from details.mounts.").With("mounts", namesOf(d.mounts))
		}
		for _, m := range named {
			if slices.Contains(d.Exclude, name) {
				m.leftOut = isExcluded
			} else if m.wanted = true; d.barred(m) != "" {
				return arcane.Errorf(arcane.InvalidParams, "%s cannot be included: %s", m.Name, d.barred(m)).WithHint("Leave it out of params.include.")
			}
		}
	}
	for _, m := range d.mounts {
		if m.leftOut = cmp.Or(m.leftOut, d.barred(m)); m.leftOut == "" && !m.written && !m.wanted {
			m.leftOut = isReadOnly
		}
	}
	for _, m := range d.mounts {
		if outer := d.holderOf(m); m.leftOut == isExcluded && outer != nil {
			return arcane.Errorf(arcane.InvalidParams, "%s lies within %s, which is saved whole", m.Name, outer.Name).WithHint("Exclude both, or neither.")
		}
	}
	return nil
}

// barred adds to a mount's own reasons those that take knowing the host.
func (d *Draft) barred(m *mount) string {
	if m.Kind == Volume {
		v := inventory.VolumeNamed(d.st.Host.Volumes, m.Name)
		switch device := v.Options["device"]; {
		case v.Target(d.st.Session).Arcane:
			return "it holds backups"
		case v.Options["type"] == "tmpfs":
			return "it is only in memory"
		case strings.Contains(v.Options["o"], "bind"):
			return d.barred(&mount{Part: pathPart(device, d.folder)})
		}
		return ""
	}
	if reason := m.barred(); reason != "" || m.inProject() {
		return reason
	}
	if helper.Within(d.folder, m.Name) {
		return "it holds other projects"
	}
	for _, c := range inventory.ArcaneContainers(d.st.Host.Containers) {
		for _, its := range c.Mounts {
			if (its.Destination == "/app/data" || its.Destination == "/backups") && helper.Within(its.Source, m.Name) {
				return "it holds Arcane's own data"
			}
		}
	}
	return ""
}

func (d *Draft) setSize(m *mount, size int64) {
	if m.Size, m.measured = size, true; size > d.SizeLimit && !m.wanted && m.leftOut == "" {
		m.leftOut = isTooLarge
	}
}

// holderOf returns the outermost folder of the set that a mount lies within, or nil.
func (d *Draft) holderOf(m *mount) (outer *mount) {
	for _, other := range d.mounts {
		holds := m.Kind != Volume && other != m && other.Kind == Folder && other.leftOut == "" && helper.Within(m.source(d.folder), other.source(d.folder))
		if holds && (outer == nil || len(other.Name) < len(outer.Name)) {
			outer = other
		}
	}
	return outer
}

// parts returns the mounts that get an archive each.
func (d *Draft) parts() []*mount {
	return op.Filter(d.mounts, func(m *mount) bool { return m.leftOut == "" && d.holderOf(m) == nil })
}

// Parts returns what the set would hold.
func (d *Draft) Parts() (parts []Part) {
	for _, m := range d.parts() {
		parts = append(parts, m.Part)
	}
	return parts
}

func namesOf(mounts []*mount) (names []string) {
	for _, m := range mounts {
		names = append(names, m.Name)
	}
	return names
}

// Outgrown names what is left out for its size.
func (d *Draft) Outgrown() []string {
	return namesOf(op.Filter(d.mounts, func(m *mount) bool { return m.leftOut == isTooLarge }))
}

// An Item is a mount in a preview or a result.
type Item struct {
	Name string `json:"name"`
	// At says where an anonymous volume is mounted.
	At string `json:"at,omitempty"`
	// Size is absent for what is measured only when the set is taken.
	Size   *int64 `json:"size,omitzero"`
	Reason string `json:"reason,omitempty"`
}

// Items returns what is in the set, and what is left out.
func (d *Draft) Items() (in, out []Item) {
	for _, m := range d.mounts {
		item := Item{Name: m.Name, Reason: m.leftOut}
		if m.measured {
			item.Size = new(m.Size)
		}
		if m.Place != nil {
			item.At = m.Place.Service + ":" + m.Place.Path
		}
		switch {
		case d.holderOf(m) != nil, m.Kind == ProjectFiles && m.leftOut == isAbsent:
		case d.goesWithFiles(m):
			if item.Reason = "among the project's files"; !m.measured {
				item.Reason += ", unless it is over the size limit"
			}
			in = append(in, item)
		case m.leftOut == "":
			in = append(in, item)
		default:
			out = append(out, item)
		}
	}
	return in, out
}

// goesWithFiles reports whether a mount is no part of its own, but is among the project's files, as a configuration file is.
func (d *Draft) goesWithFiles(m *mount) bool {
	return m.inProject() && m.leftOut == isReadOnly && m.Size <= d.SizeLimit
}
