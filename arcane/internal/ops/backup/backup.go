// Package backup declares the operations on backups of whole projects, and the
// one that puts right what an interrupted backup or restore left.
package backup

import (
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// Operations returns the declarations of this package.
func Operations() []*op.Operation {
	return []*op.Operation{
		op.NewWrite(op.Spec{
			Name: "system.recover", Summary: "Start what an interrupted backup left stopped, and remove its helpers.",
			Env: op.Required, Route: inventory.DeleteContainerRoute, HarmsNothing: true,
		}, recoverWork),
	}
}
