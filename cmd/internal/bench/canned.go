package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

// seededContainers is how many the simulator starts with.
const seededContainers = 30

// A canned Arcane replays one list of containers for any environment, at next to no cost.
type canned struct {
	*httptest.Server
	lists atomic.Int64
	size  int
}

// newCanned records its replies from the simulator. It has an environment for each connection.
func newCanned(containers int) *canned {
	sim := arcanetest.New(arcanetest.V120)
	defer sim.Close()
	sim.AddContainers("0", containers-seededContainers)
	record := func(path string) []byte {
		r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		r.Header.Set("X-API-Key", arcanetest.Key)
		sim.ServeHTTP(w, r)
		return w.Body.Bytes()
	}
	var environments []string
	for i := range connections {
		environments = append(environments, fmt.Sprintf(`{"id":"%d","name":"host-%[1]d","enabled":true}`, i))
	}

	list := record("/api/environments/0/containers?limit=-1")
	c, routes := &canned{size: len(list)}, http.NewServeMux()
	routes.Handle("GET /api/app-version", replay(record("/api/app-version")))
	routes.Handle("GET /api/environments", replay([]byte(`{"success":true,"data":[`+strings.Join(environments, ",")+"]}")))
	routes.HandleFunc("GET /api/environments/{env}/containers", func(w http.ResponseWriter, r *http.Request) {
		c.lists.Add(1)
		replay(list)(w, r)
	})
	c.Server = httptest.NewServer(routes)
	return c
}

func replay(body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	}
}
