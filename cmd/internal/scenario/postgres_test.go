package scenario

import (
	"strconv"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

const postgresImage = repository + "postgres:15"

func (w *world) needPostgres(t *testing.T) {
	if _, ok := w.local.ImageID(postgresImage); !ok {
		t.Skip("the host has no " + postgresImage)
	}
}

// postgres returns a compose file whose service db keeps its data in source.
func postgres(source string) string {
	return `services:
  db:
    image: ` + postgresImage + `
    environment: {POSTGRES_PASSWORD: CANARY-postgres}
    volumes: ['` + source + `:/var/lib/postgresql/data']
    healthcheck: {test: [CMD, pg_isready, -U, postgres], interval: 1s, retries: 120}
`
}

// sql runs a statement in a project's database, from a container of its own.
func (w *world) sql(t *testing.T, project, statement string) string {
	t.Helper()
	return runOn(t, w.local, arcanetest.ContainerSpec{
		Image: postgresImage, Network: project + "_default", Env: []string{"PGPASSWORD=CANARY-postgres"},
		Command: []string{"psql", "-h", "db", "-U", "postgres", "-qtAc", statement},
	})
}

func (w *world) count(t *testing.T, project, query string) int {
	t.Helper()
	n, err := strconv.Atoi(w.sql(t, project, query))
	check(t, err)
	return n
}

func lostPostgresVolumeComesBack(t *testing.T, w *world) {
	w.needPostgres(t)
	d := w.serve(t, setup{})
	d.deploy("books", postgres("data")+"volumes:\n  data:\n")
	w.sql(t, "books", "create table titles as select generate_series(1, 1000) as id")
	d.want("done", `project.down books {"confirm":true}`)
	d.want("done", "volume.create-backup books_data")
	check(t, w.local.RemoveVolume("books_data"))

	d.want("done", `volume.restore books_data {"backupId":"latest","confirm":true}`)
	d.want("done", "project.up books")
	equal(t, "rows", w.count(t, "books", "select count(*) from titles"), 1000)
	d.destroy("books")
}
