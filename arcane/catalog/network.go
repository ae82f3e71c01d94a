package catalog

import (
	"cmp"
	"context"
	"errors"
	"net/netip"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
)

var (
	listNetworksRoute  = onHost("GET", "/networks")
	getNetworkRoute    = onHost("GET", "/networks/{id}")
	createNetworkRoute = onHost("POST", "/networks")
	deleteNetworkRoute = onHost("DELETE", "/networks/{id}")
)

func init() {
	register(
		list(Operation{Name: "network.list", Summary: "List networks.", Env: Required, Route: listNetworksRoute}, listNetworks),
		read(Operation{
			Name: "network.get", Summary: "Show a network and the containers that use it.",
			Env: Required, ID: Required, Route: getNetworkRoute, Example: Example{ID: "shop_default"},
		}, getNetwork),
		write(Operation{
			Name: "network.create", Summary: "Create a network.", Env: Required, Route: createNetworkRoute,
			Example: Example{Params: `{"name":"backend","options":{"internal":true}}`},
		}, createNetwork),
		write(Operation{
			Name: "network.delete", Summary: "Delete a network that no container uses.",
			Class: Destroy, Env: Required, ID: Required, Route: deleteNetworkRoute, Example: Example{ID: "backend", Params: `{"confirm":true}`},
		}, deleteNetwork),
		write(Operation{
			Name: "network.prune", Summary: "Delete the networks that no container uses, not even a stopped one.",
			Class: Destroy, Env: Required, Route: deleteNetworkRoute, Implies: []string{"network.delete"}, Example: Example{Params: `{"dryRun":true}`},
		}, pruneNetworks),
	)
}

// A network is Arcane's record of one network.
type network struct {
	ID       string      `json:"id"`
	Name     string      `json:"name"`
	Driver   string      `json:"driver"`
	Scope    string      `json:"scope"`
	Labels   knownLabels `json:"labels"`
	InUse    bool        `json:"inUse"`
	Builtin  bool        `json:"isDefault"`
	Internal bool        `json:"internal"`
	IPAM     addressing  `json:"ipam"`
}

type addressing struct {
	Config []struct {
		Subnet  string `json:"subnet,omitempty"`
		Gateway string `json:"gateway,omitempty"`
		IPRange string `json:"ipRange,omitempty"`
	} `json:"config,omitempty"`
}

func (n network) identity() (string, []string) { return n.ID, []string{n.Name} }

func (n network) target(s *Session) Target {
	return s.target("network", n.ID, n.Name, n.Labels.Project)
}

func findNetwork(ctx context.Context, s *Session, ref string) (network, error) {
	return find[network](ctx, s, "network", ref, listNetworksRoute.At(s.Env.ID))
}

// attached includes stopped containers, which cannot start once their network is gone.
func attached(containers []containerSummary, n network) []containerSummary {
	return keep(containers, func(c containerSummary) bool {
		_, byName := c.NetworkSettings.Networks[n.Name]
		_, byID := c.NetworkSettings.Networks[n.ID]
		return byName || byID
	})
}

type networkRow struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Driver  string `json:"driver"`
	Project string `json:"project,omitempty"`
	InUse   bool   `json:"inUse"`
}

func (r networkRow) key() string { return r.Name + " " + r.ID }

func (n network) row() networkRow {
	return networkRow{n.Name, shortID(n.ID), n.Driver, n.Labels.Project, n.InUse}
}

func listNetworks(ctx context.Context, s *Session, _ string, p inUseParams) ([]record[networkRow], error) {
	records, err := getRecords[network](ctx, s, listNetworksRoute.At(s.Env.ID))
	return rowsOf(records, func(n network) (networkRow, bool) { return n.row(), p.admits(n.InUse) }), err
}

type networkDetail struct {
	networkRow
	Internal bool     `json:"internal,omitzero"`
	Subnets  []string `json:"subnets,omitempty"`
	UsedBy   []string `json:"usedBy,omitempty"`
}

func getNetwork(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	n, err := findNetwork(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	found, err := getRecord[network](ctx, s, getNetworkRoute.At(s.Env.ID, n.ID))
	if err != nil {
		return nil, err
	}
	containers, err := allContainers(ctx, s)
	out := networkDetail{networkRow: n.row(), Internal: found.value.Internal, UsedBy: containerNames(attached(containers, n))}
	for _, pool := range found.value.IPAM.Config {
		out.Subnets = distinct(append(out.Subnets, pool.Subnet))
	}
	return detail{out, found.whole}, err
}

type networkOptions struct {
	Driver     string            `json:"driver,omitempty"`
	Internal   bool              `json:"internal,omitzero"`
	Attachable bool              `json:"attachable,omitzero"`
	EnableIPv6 bool              `json:"enableIPv6,omitzero"`
	IPAM       addressing        `json:"ipam,omitzero"`
	Labels     map[string]string `json:"labels,omitempty"`
	Options    map[string]string `json:"options,omitempty"`
}

// createNetworkParams is also the request's body.
type createNetworkParams struct {
	Name    string         `json:"name" doc:"the network's name" required:"true" max:"128"`
	Options networkOptions `json:"options" doc:"a bridge by default; ipam is {config:[{subnet,gateway,ipRange}]}"`
}

// check reads the addresses, because Arcane drops one that it cannot, and makes the network anyway.
func (p *createNetworkParams) check() error {
	for _, pool := range p.Options.IPAM.Config {
		_, badSubnet := netip.ParsePrefix(pool.Subnet)
		_, badRange := netip.ParsePrefix(cmp.Or(pool.IPRange, pool.Subnet))
		if _, badGateway := netip.ParseAddr(pool.Gateway); badSubnet != nil || badRange != nil || badGateway != nil && pool.Gateway != "" {
			return errors.New("in params.options.ipam, subnet and ipRange are like 10.5.0.0/24, and gateway like 10.5.0.1")
		}
	}
	return cmp.Or(checkDockerName(p.Name), checkLabels(p.Options.Labels))
}

func createNetwork(ctx context.Context, s *Session, _ string, p createNetworkParams) (*Change, error) {
	all, err := getAll[network](ctx, s.Arcane, listNetworksRoute.At(s.Env.ID))
	change := single(s.target("network", "", p.Name, ""), createNetworkRoute.At(s.Env.ID).With(p), named{Name: p.Name}, s.nextCall("network.get", p.Name))
	if driver := p.Options.Driver; !compose.IsolatesNetwork(driver) {
		change.HostAccess = []string{"the network driver " + driver + ", which reaches the host's interfaces"}
	}
	return change, cmp.Or(err, checkUnused("network", p.Name, all))
}

func deleteNetwork(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	n, err := findNetwork(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if n.Builtin {
		return nil, arcane.Errorf(arcane.Conflict, "network %s is part of Docker", n.Name).WithHint("Leave it; it cannot be deleted.")
	}
	containers, err := allContainers(ctx, s)
	if users := attached(containers, n); len(users) > 0 {
		return nil, inUse("network", n.Name, users)
	}
	return single(n.target(s), deleteNetworkRoute.At(s.Env.ID, n.ID), named{n.Name, shortID(n.ID)}, s.nextCall("network.list", "")), err
}
