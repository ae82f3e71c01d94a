// Package event declares the operations that say what happened.
package event

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

var listEventsRoute = arcane.Route{arcane.V1: "GET /events?severity={severity}"}

// Operations returns the declarations of this package.
func Operations() []*op.Operation {
	return []*op.Operation{op.NewList(op.Spec{
		Name: "event.list", Summary: "List what happened in Arcane, newest first; with envId, in one environment.",
		Env: op.Optional, Route: listEventsRoute, Example: op.Example{Params: `{"severity":"error","limit":10}`}, Descending: true,
	}, listEvents), timelineOperation()}
}

type event struct {
	ID          string    `json:"id"`
	At          time.Time `json:"timestamp"`
	Type        string    `json:"type"`
	Severity    string    `json:"severity"`
	Title       string    `json:"title"`
	Description string    `json:"description"`
	Resource    string    `json:"resourceName"`
	User        string    `json:"username"`
	EnvID       string    `json:"environmentId"`
}

type eventRow struct {
	Time     string `json:"time"`
	Type     string `json:"type"`
	Severity string `json:"severity"`
	Env      string `json:"env,omitempty"`
	Name     string `json:"name,omitempty"`
	Text     string `json:"text"`
	User     string `json:"user,omitempty"`

	order string
}

func (r eventRow) Key() string { return r.order }

type listEventsParams struct {
	Severity string `json:"severity" doc:"keep one severity" enum:"info,success,warning,error"`
	Type     string `json:"type" doc:"keep the types that start so, such as project or container.stop" max:"100"`
}

// listEvents never hands query to Arcane, whose search would see the credentials in descriptions.
func listEvents(ctx context.Context, s *op.Session, _ string, p listEventsParams) ([]op.Record[eventRow], error) {
	envs, err := s.Caller.Environments(ctx)
	if err != nil {
		return nil, err
	}
	refs, seesAll := refsByID(envs), s.Caller.Sees(op.Environment{})
	records, err := op.GetRecords[event](ctx, s, listEventsRoute.At("", p.Severity))
	return op.RowsOf(records, func(e event) (eventRow, bool) {
		row := e.row(refs)
		return row, (seesAll || row.Env != "") && cmp.Or(s.Env.ID, e.EnvID) == e.EnvID && strings.HasPrefix(e.Type, p.Type)
	}), err
}

func refsByID(envs []op.Environment) map[string]string {
	refs := map[string]string{}
	for _, env := range envs {
		refs[env.ID] = env.Ref()
	}
	return refs
}

// row leaves Env empty for an environment that is not among refs.
func (e event) row(refs map[string]string) eventRow {
	at := e.At.UTC()
	return eventRow{
		Time: at.Format(time.RFC3339), Type: e.Type, Severity: e.Severity, Env: refs[e.EnvID], Name: e.Resource,
		Text: cmp.Or(e.Description, e.Title), User: e.User, order: at.Format(sortableTime) + e.ID,
	}
}

// sortableTime is a layout whose texts sort as their times do.
const sortableTime = "20060102150405.000000000"
