package arcanetest

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

type registry struct {
	id, url, username, token, description string
	kind, awsKeyID, awsRegion             string
	repositories                          []string
	insecure, enabled                     bool
	createdAt, updatedAt                  time.Time
}

// registryBody needs every key before 3.0, in an update too; there null keeps a value.
type registryBody struct {
	URL          *string  `json:"url" need:"classic"`
	Username     *string  `json:"username" need:"classic"`
	Token        *string  `json:"token" need:"classic"`
	Description  *string  `json:"description" need:"classic"`
	Insecure     *bool    `json:"insecure" need:"classic"`
	Enabled      *bool    `json:"enabled" need:"classic"`
	Kind         *string  `json:"registryType" need:"classic"`
	AWSKeyID     *string  `json:"awsAccessKeyId" need:"classic"`
	AWSSecret    *string  `json:"awsSecretAccessKey" need:"classic"`
	AWSRegion    *string  `json:"awsRegion" need:"classic"`
	Repositories []string `json:"repositoryNames" need:"classic" from:"2.7"`
}

func (r *registry) domain() string {
	_, rest, _ := strings.Cut(r.url, "://")
	domain, _, _ := strings.Cut(cmp.Or(rest, r.url), "/")
	return domain
}

func (c *call) registryRow(r *registry) obj {
	row := obj{
		"id": r.id, "url": r.url, "username": r.username, "insecure": r.insecure, "enabled": r.enabled, "registryType": r.kind,
		"createdAt": r.createdAt, "updatedAt": r.updatedAt,
	}.opt(obj{"description": r.description, "awsAccessKeyId": r.awsKeyID, "awsRegion": r.awsRegion})
	c.since(V27, row, obj{"repositoryNames": r.repositories})
	return c.since(V30, row, obj{"host": r.domain(), "namespace": ""})
}

// edited returns the registry with the request's changes. The stored token follows it to a new URL.
func (c *call) edited(r registry, verb string) (*registry, error) {
	var body registryBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	set(&r.url, body.URL)
	set(&r.username, body.Username)
	set(&r.description, body.Description)
	set(&r.insecure, body.Insecure)
	set(&r.enabled, body.Enabled)
	set(&r.kind, body.Kind)
	set(&r.awsKeyID, body.AWSKeyID)
	set(&r.awsRegion, body.AWSRegion)
	if body.Token != nil {
		r.token = cmp.Or(*body.Token, r.token)
	}
	if body.Repositories != nil {
		r.repositories = body.Repositories
	}
	r.kind, r.updatedAt = cmp.Or(r.kind, "generic"), c.now
	switch {
	case r.kind != "generic":
	case r.username == "":
		return nil, fail(http.StatusBadRequest, "Failed to %s registry: Username is required", verb)
	case r.token == "":
		return nil, fail(http.StatusBadRequest, "Failed to %s registry: Token is required", verb)
	}
	return &r, nil
}

func (c *call) registry(verb string) (*registry, error) {
	if r := docker.Find(c.registries, func(r *registry) bool { return r.id == c.id }); r != nil {
		return r, nil
	}
	return nil, failed(verb+" registry: failed to get container registry", errNoRecord)
}

func listRegistries(c *call) (any, error) {
	return c.page(rows(c.registries, c.registryRow), listing{search: "url username description", sorts: "url username createdAt", database: true}), nil
}

func getRegistry(c *call) (any, error) {
	r, err := c.registry("retrieve")
	if err != nil {
		return nil, err
	}
	return data(c.registryRow(r))
}

func createRegistry(c *call) (any, error) {
	r, err := c.edited(registry{id: newUUID(), enabled: true, createdAt: c.now}, "create")
	if err != nil {
		return nil, err
	}
	c.registries = append(c.registries, r)
	return data(c.registryRow(r))
}

func updateRegistry(c *call) (any, error) {
	r, err := c.registry("update")
	if err != nil {
		return nil, err
	}
	changed, err := c.edited(*r, "update")
	if err != nil {
		return nil, err
	}
	*r = *changed
	return data(c.registryRow(r))
}

// deleteRegistry succeeds for one that does not exist.
func deleteRegistry(c *call) (any, error) {
	r, _ := c.registry("delete")
	c.registries = remove(c.registries, r)
	return c.message("Container registry deleted successfully")
}

func testRegistry(c *call) (any, error) {
	r, err := c.registry("retrieve")
	if err != nil {
		return nil, err
	}
	if err := c.images.Reach(r.domain()); err != nil {
		return nil, fail(http.StatusBadRequest, "Registry test failed: registry login failed: %v", err)
	}
	return c.message("Authentication succeeded")
}
