package inventory

import (
	"context"
	"net/http"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/op"
)

var settingsRoute = client.Route{client.V1: "GET /environments/{env}/settings"}

// ArcaneSetting returns one of Arcane's own settings, or "" if Arcane keeps it from this key. Arcane 3 has no such route.
func ArcaneSetting(ctx context.Context, s *op.Session, key string) (string, error) {
	version, err := s.Arcane.Version(ctx)
	if err != nil || version.Dialect >= client.V3 {
		return "", err
	}
	reply, err := s.Arcane.Read(ctx, settingsRoute.At(s.Env.ID))
	if err != nil {
		if client.AsError(err).Status == http.StatusForbidden {
			return "", nil
		}
		return "", err
	}
	type setting struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	var settings []setting
	err = reply.DecodeBare(&settings)
	return op.Find(settings, func(each setting) bool { return each.Key == key }).Value, err
}
