package credential

import (
	"context"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// probed is the answer of a connection test that passed.
type probed struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

// Probe has Arcane try a stored credential at its address.
func Probe(ctx context.Context, s *op.Session, name string, req arcane.Request) (probed, error) {
	out, err := arcane.Get[probed](ctx, s.Arcane, req)
	out.Name = name
	return out, err
}
