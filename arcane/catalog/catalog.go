// Package catalog lists every operation. The declarations themselves are in
// arcane/internal/ops, one package for each domain.
package catalog

import (
	"sync"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/backup"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/container"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/diagnose"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/environment"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/event"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/file"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/gitops"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/image"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/imageupdate"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/meta"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/monitor"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/network"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/plan"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/project"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/prune"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/registry"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/repair"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/system"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/volume"
	"github.com/rarcane-go/rarcane/arcane/internal/ops/vulnerability"
)

// operations holds every domain, in the order in which help shows them.
var operations = sync.OnceValue(func() *op.Set {
	set := &op.Set{}
	set.Add(meta.HelpOperations(set)...)
	set.Add(meta.StatusOperations()...)
	set.Add(diagnose.Operations()...)
	set.Add(environment.Operations()...)
	set.Add(project.Operations()...)
	set.Add(repair.Operations()...)
	set.Add(container.Operations()...)
	set.Add(image.Operations()...)
	set.Add(network.Operations()...)
	set.Add(volume.Operations()...)
	set.Add(file.Operations()...)
	set.Add(system.Operations()...)
	set.Add(prune.Operations()...)
	set.Add(backup.Operations()...)
	set.Add(imageupdate.Operations()...)
	set.Add(vulnerability.Operations()...)
	set.Add(registry.Operations()...)
	set.Add(gitops.Operations()...)
	set.Add(gitops.RepositoryOperations()...)
	set.Add(event.Operations()...)
	set.Add(monitor.Operations()...)
	set.Add(plan.Operations()...)
	set.Add(meta.JobOperations()...)
	set.Add(meta.ApprovalOperations()...)
	return set
})

// All returns every operation, grouped by action.
func All() []*Operation { return operations().All() }

// Named returns the operation with the given name, or nil.
func Named(name string) *Operation { return operations().Named(name) }

// Find returns the operation that a call asks for.
func Find(action, subaction string) (*Operation, error) { return operations().Find(action, subaction) }

// Index returns a line for each action of ops with its subactions, as in
// "network: list, get, create, delete*". A star marks a destructive one.
func Index(ops []*Operation) []string { return operations().Index(ops) }

// Routes returns the distinct endpoints of every operation in d.
func Routes(d arcane.Dialect) []string {
	var endpoints []string
	for _, each := range All() {
		endpoints = append(endpoints, each.Endpoint(d))
	}
	return op.Distinct(endpoints)
}
