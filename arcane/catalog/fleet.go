package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
)

// An Environment is a Docker host that Arcane manages.
type Environment struct {
	ID string `json:"id"`
	// Name is empty for the local environment when nothing needed it.
	Name    string `json:"name"`
	Status  string `json:"status"`
	Enabled bool   `json:"enabled"`
	URL     string `json:"apiUrl"`
}

// Ref returns what to pass as envId.
func (e Environment) Ref() string {
	if e.ID == arcane.LocalEnv {
		return "default"
	}
	return e.Name
}

func (e Environment) identity() (string, []string) {
	if e.ID == arcane.LocalEnv {
		return e.ID, []string{e.Name, "default"}
	}
	return e.ID, []string{e.Name}
}

var listEnvironmentsRoute = arcane.Route{arcane.V1: "GET /environments", arcane.V3: "GET /agents"}

// Environments reads every environment: the local one, then the rest by name.
func Environments(ctx context.Context, from arcane.Reader) ([]Environment, error) {
	envs, err := getAll[Environment](ctx, from, listEnvironmentsRoute.At(""))
	slices.SortFunc(envs, func(a, b Environment) int {
		switch arcane.LocalEnv {
		case a.ID:
			return -1
		case b.ID:
			return 1
		}
		return strings.Compare(a.Name+" "+a.ID, b.Name+" "+b.ID)
	})
	return envs, err
}

// PickEnvironment returns the one of envs that ref names.
func PickEnvironment(ref string, envs []Environment) (Environment, error) {
	if ref == "default" {
		ref = arcane.LocalEnv
	}
	return pick("environment", ref, envs)
}

// CheckEnv refuses an envId that no environment could have, or that op cannot take.
func (op *Operation) CheckEnv(ref string) error {
	switch {
	case ref == "" && op.Env == Required:
		return arcane.Errorf(arcane.InvalidParams, "%s needs envId", op.Name).
			WithHint(`Add envId: "default" is Arcane's own host, and environment.list names the others.`)
	case ref == "all" && op.Env == Required && (op.Columns == nil || op.ID == Required):
		return op.invalid(`envId "all" is only for lists; name one environment`)
	case len(ref) > 512 || hostileID.MatchString(ref):
		return op.invalid("envId %.80q cannot name an environment", ref)
	}
	return nil
}

// patience is how long one remote environment may keep the others' answers waiting.
const patience = 8 * time.Second

// An answer is what one environment said.
type answer[T any] struct {
	env   Environment
	value T
	err   error
}

// everywhere asks every environment that the caller sees, all at once. One that
// fails or stalls has an error in its answer and does not hold up the rest.
func everywhere[T any](ctx context.Context, s *Session, ask func(context.Context, *Session) (T, error)) ([]answer[T], error) {
	envs, err := s.Caller.Environments(ctx)
	if err != nil {
		return nil, err
	}
	answers := make([]answer[T], len(envs))
	tasks := make([]func(), len(envs))
	for i, env := range envs {
		answers[i].env = env
		tasks[i] = func() {
			ctx := ctx
			if env.ID != arcane.LocalEnv {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, patience)
				defer cancel()
			}
			answers[i].value, answers[i].err = ask(ctx, s.in(env))
		}
	}
	together(tasks...)
	return answers, nil
}

// together runs tasks at once and waits for them. A panic in one is raised
// again in the caller's goroutine, where the engine recovers it; operations
// start goroutines in no other way.
func together(tasks ...func()) {
	var group sync.WaitGroup
	panics := make(chan any, len(tasks))
	for _, task := range tasks {
		group.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panics <- cause
				}
			}()
			task()
		})
	}
	group.Wait()
	if len(panics) > 0 {
		panic(fmt.Sprint(<-panics))
	}
}
