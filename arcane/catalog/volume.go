package catalog

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
)

var (
	getVolumeRoute    = onHost("GET", "/volumes/{name}")
	createVolumeRoute = onHost("POST", "/volumes")
	deleteVolumeRoute = onHost("DELETE", "/volumes/{name}")
	browseVolumeRoute = arcane.Route{
		arcane.V1:  "GET /environments/{env}/volumes/{name}/browse?path={absolute}",
		arcane.V28: "GET /environments/{env}/volumes/{name}/workspace",
		arcane.V3:  "GET /agents/{env}/volumes/{name}/workspace?{absolute}&path={relative}",
	}
)

func init() {
	data := Example{ID: "shop_data"}
	register(
		list(Operation{Name: "volume.list", Summary: "List volumes.", Env: Required, Route: listVolumesRoute, Example: Example{Params: `{"inUse":false}`}}, listVolumes),
		read(Operation{
			Name: "volume.get", Summary: "Show a volume's size and the containers that mount it.", Env: Required, ID: Required, Route: getVolumeRoute, Example: data,
		}, getVolume),
		write(Operation{
			Name: "volume.create", Summary: "Create a volume.", Env: Required, Route: createVolumeRoute, Example: Example{Params: `{"name":"media"}`},
		}, createVolume),
		write(Operation{
			Name: "volume.delete", Summary: "Delete a volume that no container mounts, with its data.",
			Class: Destroy, Env: Required, ID: Required, Route: deleteVolumeRoute, Example: Example{ID: "orphan", Params: `{"confirm":true}`},
		}, deleteVolume),
		write(Operation{
			Name: "volume.prune", Summary: "Delete anonymous volumes that no container mounts.",
			Class: Destroy, Env: Required, Route: deleteVolumeRoute, Implies: []string{"volume.delete"}, Example: Example{Params: `{"dryRun":true}`},
		}, pruneVolumes),
		list(Operation{
			Name: "volume.browse", Summary: "List one folder of a volume.",
			Env: Required, ID: Required, Route: browseVolumeRoute, Example: Example{ID: "shop_data", Params: `{"path":"/"}`},
		}, browseVolume),
		list(Operation{
			Name: "volume.list-backups", Summary: "List a volume's backups, newest first.",
			Env: Required, ID: Required, Route: listBackupsRoute, Example: data, descending: true,
		}, listBackups),
		write(Operation{
			Name: "volume.create-backup", Summary: "Back a volume up.", Env: Required, ID: Required, Route: createBackupRoute, Gentle: true, Example: data,
		}, createBackup),
		list(Operation{
			Name: "volume.backup-files", Summary: "List the files in a backup.",
			Env: Required, ID: Optional, Route: backupFilesRoute, Example: Example{ID: "shop_data", Params: `{"backupId":"latest"}`},
		}, listBackupFiles),
		write(Operation{
			Name: "volume.restore", Summary: "Put back every file of a backup. Newer files stay.",
			Class: Destroy, Env: Required, ID: Required, Route: restoreFilesRoute, Implies: []string{"volume.restore-files"},
			Example: Example{ID: "shop_data", Params: `{"backupId":"latest","confirm":true}`},
		}, restoreVolume),
		write(Operation{
			Name: "volume.restore-files", Summary: "Put back some files or folders of a backup.",
			Class: Destroy, Env: Required, ID: Required, Route: restoreFilesRoute,
			Example: Example{ID: "shop_data", Params: `{"backupId":"latest","paths":["shop.db"],"confirm":true}`},
		}, restoreFiles),
		write(Operation{
			Name: "volume.delete-backup", Summary: "Delete a backup.", Class: Destroy, Env: Required, ID: Optional, Route: deleteBackupRoute,
			Example: Example{ID: "shop_data", Params: `{"backupId":"latest","dryRun":true}`},
		}, deleteBackup),
	)
}

type volumeRow struct {
	Name    string `json:"name"`
	Driver  string `json:"driver"`
	Project string `json:"project,omitempty"`
	InUse   bool   `json:"inUse"`
}

func (r volumeRow) key() string { return r.Name }

func listVolumes(ctx context.Context, s *Session, _ string, p inUseParams) ([]record[volumeRow], error) {
	records, err := getRecords[volume](ctx, s, listVolumesRoute.At(s.Env.ID, ""))
	return rowsOf(records, func(v volume) (volumeRow, bool) {
		return volumeRow{v.Name, v.Driver, v.Labels.Project, v.InUse}, p.admits(v.InUse)
	}), err
}

type volumeDetail struct {
	volumeRow
	Size    int64    `json:"size"`
	Created string   `json:"created,omitempty"`
	UsedBy  []string `json:"usedBy,omitempty"`
}

// inspectVolume returns a volume with its size, and the containers that mount it.
func inspectVolume(ctx context.Context, s *Session, ref string) (record[volume], []containerSummary, error) {
	v, err := findVolume(ctx, s, ref)
	if err != nil {
		return record[volume]{}, nil, err
	}
	found, err := getRecord[volume](ctx, s, getVolumeRoute.At(s.Env.ID, v.Name))
	if err != nil {
		return found, nil, err
	}
	containers, err := allContainers(ctx, s)
	return found, mounting(containers, v.Name), err
}

func (v volume) detail(users []containerSummary) volumeDetail {
	return volumeDetail{volumeRow{v.Name, v.Driver, v.Labels.Project, len(users) > 0}, v.Size, shortTime(v.Created), containerNames(users)}
}

func getVolume(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	found, users, err := inspectVolume(ctx, s, ref)
	return detail{found.value.detail(users), found.whole}, err
}

type volumeSettings struct {
	Name   string            `json:"name" doc:"the volume's name" required:"true" max:"200"`
	Driver string            `json:"driver,omitempty" doc:"local by default"`
	Labels map[string]string `json:"labels,omitempty" doc:"labels"`
}

// createVolumeParams is also the request's body before Arcane 3.
type createVolumeParams struct {
	volumeSettings
	DriverOpts map[string]string `json:"driverOpts,omitempty" doc:"the driver's options"`
}

func (p *createVolumeParams) check() error {
	return cmp.Or(checkDockerName(p.Name), checkLabels(p.Labels))
}

func createVolume(ctx context.Context, s *Session, _ string, p createVolumeParams) (*Change, error) {
	all, err := allVolumes(ctx, s)
	req := createVolumeRoute.At(s.Env.ID).With(arcane.By[any]{arcane.V1: p, arcane.V3: struct {
		volumeSettings
		Options map[string]string `json:"options,omitempty"`
	}{p.volumeSettings, p.DriverOpts}})
	change := single(volume{Name: p.Name}.target(s), req, named{Name: p.Name}, s.nextCall("volume.get", p.Name))
	change.HostAccess = findingTexts(compose.JudgeDriverOptions(p.DriverOpts))
	return change, cmp.Or(err, checkUnused("volume", p.Name, all))
}

func deleteVolume(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	found, users, err := inspectVolume(ctx, s, ref)
	v := found.value
	// A protected volume is left for the engine to refuse, so that its rule is named.
	if len(users) > 0 && !s.Caller.Protected(v.target(s)) {
		return nil, inUse("volume", v.Name, users)
	}
	return single(v.target(s), deleteVolumeRoute.At(s.Env.ID, v.Name), v.detail(nil), s.nextCall("volume.get", v.Name)), err
}

type pathParams struct {
	Path string `json:"path" doc:"the folder, from the root" default:"/"`
}

func (p *pathParams) check() error {
	err := checkPath("path", p.Path)
	p.Path = path.Clean("/" + p.Path)
	return err
}

type fileRow struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Size     int64  `json:"size,omitzero"`
	Modified string `json:"modified,omitempty"`
}

func (r fileRow) key() string { return r.Name }

type volumeFile struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	Relative string `json:"relativePath"`
	Folder   bool   `json:"isDirectory"`
	Link     bool   `json:"isSymlink"`
	Size     int64  `json:"size"`
	Modified string `json:"modTime"`
}

// A workspace is a volume's files. Before Arcane 2.8 it is the bare list.
type workspace struct {
	Files     []volumeFile `json:"files"`
	Truncated bool         `json:"fileTreeTruncated"`
}

var hasWorkspaces = arcane.By[bool]{arcane.V28: true}

// readFolder keeps the folder's own entries, since Arcane 2.8 sends the whole tree.
func readFolder(ctx context.Context, s *Session, name, folder string) ([]record[fileRow], error) {
	reply, err := s.Arcane.Read(ctx, browseVolumeRoute.At(s.Env.ID, name, folder, folder[1:]))
	if err != nil {
		return nil, err
	}
	var tree workspace
	into := any(&tree.Files)
	if hasWorkspaces.In(reply.Dialect) {
		into = &tree
	}
	err = reply.Decode(into)
	if tree.Truncated {
		s.caveat = "Arcane cut the volume's tree short, so entries may be missing."
	}
	var rows []record[fileRow]
	for _, f := range tree.Files {
		row := fileRow{f.Name, "file", f.Size, shortTime(f.Modified)}
		if f.Link {
			row.Type = "link"
		} else if f.Folder {
			row.Type, row.Size = "directory", 0
		}
		if f.Relative == "" || path.Dir("/"+f.Relative) == folder {
			rows = append(rows, record[fileRow]{row, arcane.Encode(f)})
		}
	}
	return rows, err
}

func browseVolume(ctx context.Context, s *Session, ref string, p pathParams) ([]record[fileRow], error) {
	v, err := findVolume(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	rows, err := readFolder(ctx, s, v.Name, p.Path)
	if err != nil || len(rows) > 0 || p.Path == "/" || s.caveat != "" {
		return rows, err
	}
	// Arcane shows a missing folder as an empty one.
	siblings, err := readFolder(ctx, s, v.Name, path.Dir(p.Path))
	isIt := func(r record[fileRow]) bool { return r.value.Name == path.Base(p.Path) && r.value.Type != "file" }
	if err == nil && !slices.ContainsFunc(siblings, isIt) {
		err = arcane.Errorf(arcane.NotFound, "volume %s has no folder %s", v.Name, p.Path).WithHint("Browse the folder above it.")
	}
	return nil, err
}
