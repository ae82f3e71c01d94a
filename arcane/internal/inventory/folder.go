package inventory

import (
	"path"

	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

type PathParams struct {
	Path string `json:"path" doc:"the folder, from the root" default:"/"`
}

func (p *PathParams) Check() error {
	err := op.CheckPath("path", p.Path)
	p.Path = path.Clean("/" + p.Path)
	return err
}

type FileRow struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Size     int64  `json:"size,omitzero"`
	Modified string `json:"modified,omitempty"`
}

func (r FileRow) Key() string { return r.Name }
