package catalog

import (
	"cmp"
	"context"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	listRegistriesRoute = arcane.Route{arcane.V1: "GET /container-registries", arcane.V3: "GET /registries"}
	createRegistryRoute = arcane.Route{arcane.V1: "POST /container-registries", arcane.V3: "POST /registries"}
	updateRegistryRoute = arcane.Route{arcane.V1: "PUT /container-registries/{id}", arcane.V3: "PATCH /registries/{id}"}
	deleteRegistryRoute = arcane.Route{arcane.V1: "DELETE /container-registries/{id}", arcane.V3: "DELETE /registries/{id}"}
	testRegistryRoute   = arcane.Route{arcane.V1: "POST /container-registries/{id}/test", arcane.V3: "POST /registries/{id}?action=test"}
)

func init() {
	local := Example{ID: "localhost:5000"}
	register(
		list(Operation{Name: "registry.list", Summary: "List the image registries that Arcane has credentials for.", Route: listRegistriesRoute}, listRegistries),
		write(Operation{
			Name: "registry.create", Summary: "Add a registry.", Route: createRegistryRoute,
			Example: Example{Params: `{"url":"localhost:5000","username":"ci","token":"secret:registry"}`},
		}, createRegistry),
		read(Operation{Name: "registry.get", Summary: "Show a registry.", ID: Required, Route: listRegistriesRoute, Example: local}, getRegistry),
		read(Operation{Name: "registry.test", Summary: "Log in to a registry with its stored credential.", ID: Required, Route: testRegistryRoute, Example: local}, testRegistry),
		write(Operation{
			Name: "registry.update", Summary: "Change a registry. What is left out stays.",
			ID: Required, Route: updateRegistryRoute, Example: Example{ID: local.ID, Params: `{"description":"our builds"}`},
		}, updateRegistry),
		write(Operation{
			Name: "registry.delete", Summary: "Remove a registry and its credential from Arcane.",
			Class: Destroy, ID: Required, Route: deleteRegistryRoute, Example: Example{ID: local.ID, Params: `{"confirm":true}`},
		}, deleteRegistry),
	)
}

// A registry is Arcane's record of one registry.
type registry struct {
	ID           string   `json:"id"`
	URL          string   `json:"url"`
	Username     string   `json:"username"`
	Description  string   `json:"description"`
	Type         string   `json:"registryType"`
	Enabled      bool     `json:"enabled"`
	Insecure     bool     `json:"insecure"`
	Repositories []string `json:"repositoryNames"`
}

func (r registry) identity() (string, []string) {
	return r.ID, distinct([]string{r.URL, addressOf(r.URL).host})
}

type registryRow struct {
	named
	Username    string `json:"username,omitempty"`
	Description string `json:"description,omitempty"`
	Enabled     bool   `json:"enabled"`
	Insecure    bool   `json:"insecure,omitzero"`
}

func (r registryRow) key() string { return r.Name + " " + r.ID }

func (r registry) row() registryRow {
	return registryRow{named{r.URL, r.ID}, r.Username, r.Description, r.Enabled, r.Insecure}
}

func listRegistries(ctx context.Context, s *Session, _ string, _ noParams) ([]record[registryRow], error) {
	records, err := getRecords[registry](ctx, s, listRegistriesRoute.At(""))
	return rowsOf(records, func(r registry) (registryRow, bool) { return r.row(), true }), err
}

func findRegistry(ctx context.Context, s *Session, ref string) (record[registry], error) {
	return pickRecord[registry](ctx, s, "registry", ref, listRegistriesRoute.At(""))
}

func getRegistry(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	found, err := findRegistry(ctx, s, ref)
	return detail{found.value.row(), found.whole}, err
}

// probed is the answer of a connection test that passed.
type probed struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

func probe(ctx context.Context, s *Session, name string, req arcane.Request) (probed, error) {
	out, err := arcane.Get[probed](ctx, s.Arcane, req)
	out.Name = name
	return out, err
}

func testRegistry(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	found, err := findRegistry(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	return probe(ctx, s, found.value.URL, testRegistryRoute.At("", found.value.ID))
}

// registryParams is also the request's body before Arcane 2. Arcane wants every key, and null keeps a value.
type registryParams struct {
	URL         *string `json:"url" doc:"the registry's host" max:"512"`
	Username    *string `json:"username" doc:"the user to log in as" max:"256"`
	Token       *string `json:"token" doc:"the password or token, as secret:NAME"`
	Description *string `json:"description" doc:"a note" max:"1000"`
	Insecure    *bool   `json:"insecure" doc:"allow plain HTTP and unverified TLS"`
	Enabled     *bool   `json:"enabled" doc:"whether Arcane uses it"`
	Type        *string `json:"registryType" doc:"generic by default" enum:"generic,ecr"`
	AWSKeyID    *string `json:"awsAccessKeyId" doc:"for ecr" max:"256"`
	AWSSecret   *string `json:"awsSecretAccessKey" doc:"for ecr, as secret:NAME"`
	AWSRegion   *string `json:"awsRegion" doc:"for ecr" max:"64"`
}

func (p *registryParams) check() error {
	if *p == (registryParams{}) {
		return errNothingToSet
	}
	return checkAddress(p.URL)
}

func (p registryParams) change(old registry, route arcane.Route) *Change {
	req := route.At("", old.ID).With(arcane.By[any]{arcane.V1: p, arcane.V2: struct {
		registryParams
		Repositories []string `json:"repositoryNames"`
	}{p, old.Repositories}, arcane.V3: withoutZeros(p)})
	shown := registry{
		ID: old.ID, URL: valueOr(p.URL, old.URL), Username: valueOr(p.Username, old.Username), Description: valueOr(p.Description, old.Description),
		Enabled: valueOr(p.Enabled, old.Enabled), Insecure: valueOr(p.Insecure, old.Insecure),
	}
	change := single(global("registry", old.ID, shown.URL), req, shown.row(), "registry.list")
	if shown.Insecure && !old.Insecure {
		change.Risks = []string{"the credential may travel unencrypted"}
	}
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		saved, err := sendFor[registry](ctx, w, req)
		return saved.row(), err
	}
	return change
}

func createRegistry(ctx context.Context, s *Session, _ string, p registryParams) (*Change, error) {
	if p.URL == nil {
		return nil, Named("registry.create").invalid("params.url is required")
	}
	if err := resolveSecrets(s, *p.URL, &p.Token, &p.AWSSecret); err != nil {
		return nil, err
	}
	p.Type, p.Enabled, p.Insecure = cmp.Or(p.Type, new("generic")), cmp.Or(p.Enabled, new(true)), cmp.Or(p.Insecure, new(false))
	if *p.Type == "generic" && (p.Username == nil || p.Token == nil) {
		return nil, Named("registry.create").invalid("params.username and params.token are required")
	}
	for _, text := range []**string{&p.Username, &p.Token, &p.Description, &p.AWSKeyID, &p.AWSSecret, &p.AWSRegion} {
		*text = cmp.Or(*text, new(""))
	}
	all, err := getAll[registry](ctx, s.Arcane, listRegistriesRoute.At(""))
	return p.change(registry{}, createRegistryRoute), cmp.Or(err, checkUnused("registry", *p.URL, all))
}

func updateRegistry(ctx context.Context, s *Session, ref string, p registryParams) (*Change, error) {
	found, err := findRegistry(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	old := found.value
	if err := resolveSecrets(s, valueOr(p.URL, old.URL), &p.Token, &p.AWSSecret); err != nil {
		return nil, err
	}
	if old.Type == "ecr" {
		err = checkMove(old.URL, p.URL, "awsSecretAccessKey", p.AWSSecret)
	} else {
		err = checkMove(old.URL, p.URL, "token", p.Token)
	}
	return p.change(old, updateRegistryRoute), err
}

func deleteRegistry(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	found, err := findRegistry(ctx, s, ref)
	r := found.value
	return single(global("registry", r.ID, r.URL), deleteRegistryRoute.At("", r.ID), named{r.URL, r.ID}, "registry.list"), err
}
