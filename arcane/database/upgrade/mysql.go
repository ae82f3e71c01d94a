package upgrade

import (
	"context"
	"time"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/database"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
)

var mysqlPath = upgradePath{
	dataFolder: func(database.Server) string { return "/var/lib/mysql" },
	check:      mysqlCheck, copies: "1", migrate: (*upgrade).upgradeCopy,
}

const mysqlCheck = `found=$(sql -e 'select @@datadir')
test "${found%/}" = "$DATA" || { echo "its data is in $found, not in $DATA" >&2; exit 1; }
`

// mariadbTables does for the other tables what the image's MARIADB_AUTO_UPGRADE does for the system's own.
const mariadbTables = `check=$(command -v mariadb-check || command -v mysqlcheck)
"$check" --no-defaults --protocol=TCP -h "$HOST" -P "$PORT" --user="$user" --all-databases --check-upgrade --auto-repair --silent >/dev/null`

// upgradeCopy lets the new version upgrade a copy of the files, as its makers intend. That needs
// a clean shutdown of the old version, which therefore runs on the copy first. MySQL needs no more than a start.
func (u *upgrade) upgradeCopy(ctx context.Context, w *client.Writer) (database.Server, error) {
	server := u.server
	server.Port = "3306"
	if err := u.copyTo(ctx, w, u.new.within("/new"), ""); err != nil {
		return server, err
	}
	job := helper.Job{
		Image: u.server.Container.ImageID, Mounts: []helper.Mount{{Source: u.new.source, Target: u.new.target, Write: true}},
		Args: []string{"--port=" + server.Port, "--bind-address=127.0.0.1", "--event-scheduler=OFF", "--innodb-fast-shutdown=1", "--loose-skip-slave-start", "--loose-skip-replica-start"},
	}
	server, err := u.serve(ctx, w, "the old version", job, server)
	if err != nil {
		return server, err
	}
	w.Say("counting the rows of the old version")
	if u.before, err = server.Census(ctx, u.Migration.Work.Probe(w)); err != nil {
		return server, err
	}
	if err := u.shut(ctx, w, server); err != nil {
		return server, err
	}
	job.Image, job.Env = u.imageID, []string{"MARIADB_AUTO_UPGRADE=1"}
	if server, err = u.serve(ctx, w, "the new version", job, server); err != nil || server.Engine != inventory.MariaDB {
		return server, err
	}
	if _, err := server.Run(ctx, u.Migration.Work.Probe(w), database.Task{Name: "upgrade-tables", Script: mariadbTables, Patience: time.Minute}); err != nil {
		return server, failed("has tables that could not be upgraded", server, err)
	}
	return server, nil
}
