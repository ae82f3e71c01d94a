package catalog

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	createEnvironmentRoute = arcane.Route{arcane.V1: "POST /environments", arcane.V3: "POST /agents"}
	updateEnvironmentRoute = arcane.Route{arcane.V1: "PUT /environments/{id}", arcane.V3: "PATCH /agents/{id}"}
	deleteEnvironmentRoute = arcane.Route{arcane.V1: "DELETE /environments/{id}", arcane.V3: "DELETE /agents/{id}"}
	testEnvironmentRoute   = onHost("POST", "/test")
)

func init() {
	nas := Example{ID: "nas"}
	register(
		list(Operation{Name: "environment.list", Summary: "List the Docker hosts that Arcane manages.", Route: listEnvironmentsRoute}, listEnvironments),
		read(Operation{Name: "environment.get", Summary: "Show an environment.", Env: Optional, ID: Optional, Route: listEnvironmentsRoute, Example: nas}, getEnvironment),
		read(Operation{
			Name: "environment.test", Summary: "Check that an environment answers and takes Arcane's token.",
			Env: Optional, ID: Optional, Route: testEnvironmentRoute, Example: nas,
		}, testEnvironment),
		write(Operation{
			Name: "environment.create", Summary: "Add an environment.", Route: createEnvironmentRoute,
			Example: Example{Params: `{"name":"attic","apiUrl":"http://127.0.0.1:3553","accessToken":"secret:agent"}`},
		}, createEnvironment),
		write(Operation{
			Name: "environment.update", Summary: "Rename, move, enable or disable an environment.",
			ID: Required, Route: updateEnvironmentRoute, Example: Example{ID: "attic", Params: `{"enabled":false}`},
		}, updateEnvironment),
		write(Operation{
			Name: "environment.delete", Summary: "Remove an environment from Arcane. Its host is not touched.",
			Class: Destroy, ID: Required, Route: deleteEnvironmentRoute, Example: Example{ID: "attic", Params: `{"confirm":true}`},
		}, deleteEnvironment),
	)
}

type environmentRow struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	State   string `json:"state"`
	Enabled bool   `json:"enabled"`
	URL     string `json:"apiUrl,omitempty"`
}

// key puts the local environment first.
func (r environmentRow) key() string {
	if r.ID == arcane.LocalEnv {
		return ""
	}
	return r.Name + " " + r.ID
}

func (e Environment) row() environmentRow {
	return environmentRow{e.Name, e.ID, e.Status, e.Enabled, e.URL}
}

func listEnvironments(ctx context.Context, s *Session, _ string, _ noParams) ([]record[environmentRow], error) {
	records, err := getRecords[Environment](ctx, s, listEnvironmentsRoute.At(""))
	return rowsOf(records, func(e Environment) (environmentRow, bool) { return e.row(), s.Caller.Sees(e) }), err
}

// findEnvironment takes the id, or else the envId.
func findEnvironment(ctx context.Context, s *Session, ref string) (Environment, error) {
	if ref = cmp.Or(ref, s.Env.ID); ref == "" {
		return Environment{}, arcane.Errorf(arcane.InvalidParams, "no environment is named").WithHint("Give its name as id; environment.list shows them.")
	}
	envs, err := s.Caller.Environments(ctx)
	if err != nil {
		return Environment{}, err
	}
	return PickEnvironment(ref, envs)
}

func getEnvironment(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	env, err := findEnvironment(ctx, s, ref)
	if err != nil || !s.wantsRecords {
		return env.row(), err
	}
	found, err := pickRecord[Environment](ctx, s, "environment", env.ID, listEnvironmentsRoute.At(""))
	return detail{found.value.row(), found.whole}, err
}

func testEnvironment(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	env, err := findEnvironment(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	probe, err := arcane.Get[Environment](ctx, s.Arcane, testEnvironmentRoute.At(env.ID))
	if err == nil && probe.Status != "online" {
		err = arcane.Failure("Arcane finds it " + probe.Status)
	}
	if arcane.Is(err, arcane.UpstreamError) {
		err = arcane.Errorf(arcane.ConnectionFailed, "environment %s does not answer: %s", env.Name, arcane.AsError(err).Message).
			WithHint("Ask the user to check that host and its Arcane agent.")
	}
	if err == nil { // Arcane's own test passes with a wrong token.
		_, err = s.Arcane.Read(ctx, countContainersRoute.At(env.ID))
	}
	env.Status = probe.Status
	return env.row(), err
}

// environmentParams is also the request's body.
type environmentParams struct {
	Name        *string `json:"name,omitzero" doc:"the environment's name" max:"100"`
	URL         *string `json:"apiUrl,omitzero" doc:"the agent's URL; before Arcane 3 only" max:"512"`
	AccessToken *string `json:"accessToken,omitzero" doc:"the agent's token as secret:NAME; before Arcane 3 only"`
	Enabled     *bool   `json:"enabled,omitzero" doc:"whether Arcane uses it"`
}

func (p *environmentParams) check() error {
	if *p == (environmentParams{}) {
		return errNothingToSet
	}
	if name := strings.ToLower(valueOr(p.Name, "unchanged")); name == "default" || name == "all" || name == arcane.LocalEnv {
		return errors.New("params.name cannot be default, all or 0, which envId gives a meaning")
	}
	return cmp.Or(checkLookupName(p.Name), checkAddress(p.URL))
}

// checkLookupName refuses a name that no call could give as id. Nil is a name that is not being set.
func checkLookupName(name *string) error {
	if name != nil && (*name == "" || *name != strings.TrimSpace(*name) || hostileID.MatchString(*name)) {
		return errors.New("params.name must be plain words, without quotes, commas or shell characters")
	}
	return nil
}

// agentsEnroll says whether an agent finds Arcane by itself, in place of being called at a URL.
var agentsEnroll = arcane.By[bool]{arcane.V3: true}

// change makes p the request for env, which is zero when it is new. Its target
// belongs to no environment, so a caller limited to some cannot reshape them.
func (p environmentParams) change(ctx context.Context, s *Session, env Environment, route arcane.Route) (*Change, error) {
	version, err := s.Arcane.Detect(ctx)
	if err != nil {
		return nil, err
	}
	switch enrolls := agentsEnroll.In(version.Dialect); {
	case enrolls && (p.URL != nil || p.AccessToken != nil):
		return nil, arcane.Errorf(arcane.Unsupported, "Arcane %s takes no apiUrl or accessToken: its agents enroll themselves", version.Dialect).
			WithHint("Arcane %s does. Give only name and enabled, and have the user enroll the agent in Arcane.", arcane.V28)
	case env.ID == "" && (p.Name == nil || !enrolls && p.URL == nil):
		return nil, Named("environment.create").invalid("params.name is required, and before Arcane 3 params.apiUrl too")
	}
	all, err := Environments(ctx, s.Arcane)
	if err != nil {
		return nil, err
	}
	shown := environmentRow{Name: valueOr(p.Name, env.Name), ID: env.ID, Enabled: valueOr(p.Enabled, env.Enabled || env.ID == ""), URL: valueOr(p.URL, env.URL)}
	err = resolveSecrets(s, shown.URL, &p.AccessToken)
	if env.ID != "" {
		err = cmp.Or(err, checkMove(env.URL, p.URL, "accessToken", p.AccessToken))
	}
	if shown.Name != env.Name {
		err = cmp.Or(err, checkUnused("environment", shown.Name, all))
	}
	req := route.At("", env.ID).With(p)
	change := single(global("environment", env.ID, shown.Name), req, shown, "environment.list")
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		saved, err := sendFor[Environment](ctx, w, req)
		return saved.row(), err
	}
	return change, err
}

func createEnvironment(ctx context.Context, s *Session, _ string, p environmentParams) (*Change, error) {
	return p.change(ctx, s, Environment{}, createEnvironmentRoute)
}

func updateEnvironment(ctx context.Context, s *Session, ref string, p environmentParams) (*Change, error) {
	env, err := findEnvironment(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	return p.change(ctx, s, env, updateEnvironmentRoute)
}

func deleteEnvironment(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	env, err := findEnvironment(ctx, s, ref)
	if env.ID == arcane.LocalEnv {
		return nil, arcane.Errorf(arcane.Conflict, "the local environment is Arcane's own host").WithHint("Leave it; it cannot be deleted.")
	}
	return single(global("environment", env.ID, env.Name), deleteEnvironmentRoute.At("", env.ID), named{env.Name, env.ID}, "environment.list"), err
}
