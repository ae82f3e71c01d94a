package upgrade

import (
	"context"
	"path"
	"slices"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/database"
	"github.com/rarcane-go/rarcane/arcane/helper"
)

var postgresPath = upgradePath{
	dataFolder: func(s database.Server) string {
		return path.Clean(database.VariablesOf(s.Container.Config.Env)["PGDATA"])
	},
	check: postgresCheck, copies: "2", migrate: (*upgrade).dumpAndLoad,
}

// postgresCheck names what a dump would silently go without.
const postgresCheck = `sql -v data="$DATA" >/dev/shm/obstacles <<'SQL'
select current_user || ' is no superuser' where current_setting('is_superuser') = 'off';
select 'its data is in ' || setting || ', not in PGDATA' from pg_settings where name = 'data_directory' and rtrim(setting, '/') <> :'data';
select 'it is a standby' where pg_is_in_recovery();
select 'it has the replication slot ' || slot_name from pg_replication_slots;
select 'it has a standby' from pg_stat_replication;
select 'it has the tablespace ' || spcname from pg_tablespace where spcname !~ '^pg_';
select 'it has the prepared transaction ' || gid from pg_prepared_xacts;
select 'database ' || datname || ' allows no connections' from pg_database where not datallowconn and datname <> 'template0';
SQL
if test -L "$OLD/pg_wal"; then echo 'its pg_wal is elsewhere' >>/dev/shm/obstacles; fi
if test -s /dev/shm/obstacles; then cat /dev/shm/obstacles >&2; exit 1; fi
`

// The servers in helpers trust everyone, since only other helpers can reach them.
const postgresAfterCopy = `rm -f "$COPY/postmaster.pid"
echo 'host all all 127.0.0.1/32 trust' >/side/hba.conf
chmod 755 /side
chmod 644 /side/hba.conf`

// postgresInit makes a cluster with the old one's first user, locale and settings. The image's own entry point would
// also run its scripts and make a database, which the load would then meet. initdb wants a user who has a name.
// Whatever else the old storage has, within the cluster or beside it, is copied, but for other clusters.
const postgresInit = `sql >/dev/shm/options <<'SQL'
select '--username=' || rolname from pg_roles where oid = 10;
select '--wal-segsize=' || pg_size_bytes(current_setting('wal_segment_size')) / 1048576;
select '--data-checksums' where current_setting('data_checksums') = 'on';
select flag from (select to_jsonb(d) as d from pg_database d where datname = current_database()) as own, unnest(array[
	'--encoding=' || pg_encoding_to_char((d->>'encoding')::int), '--lc-collate=' || (d->>'datcollate'), '--lc-ctype=' || (d->>'datctype'),
	case d->>'datlocprovider' when 'i' then '--locale-provider=icu' when 'b' then '--locale-provider=builtin' end,
	case d->>'datlocprovider' when 'i' then '--icu-locale=' when 'b' then '--builtin-locale=' end || coalesce(d->>'datlocale', d->>'daticulocale')
]) as flag where flag is not null;
SQL
set --
while IFS= read -r flag; do set -- "$@" "$flag"; done </dev/shm/options
owner=$(stat -c %u:%g "$OLD")
grep -q "^[^:]*:[^:]*:${owner%:*}:" /etc/passwd || echo "upgrade:x:$owner::/tmp:/bin/sh" >>/etc/passwd
mkdir -p "$NEW"
chown -R "$owner" /new
if command -v gosu; then set -- gosu "$owner" initdb "$@"
elif command -v su-exec; then set -- su-exec "$owner" initdb "$@"
else set -- chroot --userspec="$owner" / initdb "$@"
fi
"$@" --auth=trust --pgdata="$NEW"
keep() { # FILE FOLDER
	if test -e "$1" && test -z "$(find "$1" -name PG_VERSION | head -n 1)"; then cp -a "$1" "$2"; fi
}
for file in "$OLD"/* "$OLD"/.[!.]*; do
	case ${file##*/} in
	base | global | log | lost+found | postmaster.* | current_logfiles | *.signal | backup_label* | tablespace_map*) ;;
	pg_*) test -d "$file" || keep "$file" "$NEW" ;;
	*) keep "$file" "$NEW" ;;
	esac
done
test "$OLD" = /old || for file in /old/* /old/.[!.]*; do keep "$file" /new; done`

// withoutColumnStamps passes a dump on, less the option pg_attver. Recent minor releases put that on every column for their own use,
// and a newer major version that was released before them dumps it and then refuses it. Rows pass as they are.
const withoutColumnStamps = `LC_ALL=C sed -e '/ FROM stdin;$/,/^\\\.$/b' \
	-e 's/ SET (pg_attver=[0-9]*);$/ RESET (pg_attver);/' \
	-e 's/\( SET (.*\)pg_attver=[0-9]*, \(.*);\)$/\1\2/' \
	-e 's/\( SET (.*\), pg_attver=[0-9]*);$/\1);/'`

// postgresLoad pipes the old server into the new with the new version's tools, and stops at the first error.
// It drops the one statement that makes the first user, who exists. A shell has no pipefail, so the dump leaves a file if it fails.
const postgresLoad = `first=$(sql -c 'select rolname from pg_roles where oid = 10')
made=$(sql -c "select 'CREATE ROLE ' || quote_ident(rolname) || ';' from pg_roles where oid = 10")
unset PGCLIENTENCODING
export PGOPTIONS='-c statement_timeout=0 -c client_min_messages=error'
{ pg_dumpall -w 2>/dev/shm/said || : >/dev/shm/failed; } | {
	while IFS= read -r line && test "$line" != "$made"; do printf '%s\n' "$line"; done
	` + withoutColumnStamps + ` 2>>/dev/shm/said || : >/dev/shm/failed
} | sql -p "$NEW_PORT" -U "$first" >/dev/null
if test -e /dev/shm/failed; then head -n 3 /dev/shm/said >&2; exit 1; fi
vacuumdb -w -p "$NEW_PORT" -U "$first" --all --analyze-only >/dev/null 2>&1 || :
sql -p "$NEW_PORT" -U "$first" -c checkpoint`

// postgresOptions keep a server in a helper to itself, small, and from running any job of its own.
func postgresOptions(port, data string, more ...string) (options []string) {
	for _, setting := range slices.Concat([]string{
		"port=" + port, "data_directory=" + data, "hba_file=/side/hba.conf", "listen_addresses=127.0.0.1", "unix_socket_directories=", "ssl=off",
		"shared_buffers=128MB", "huge_pages=off", "archive_mode=off", "synchronous_standby_names=", "autovacuum=off", "cron.launch_active_jobs=off",
		"logging_collector=off", "log_destination=stderr", "log_statement=none", "log_min_duration_statement=-1", "log_min_error_statement=panic",
	}, more) {
		options = append(options, "-c", setting)
	}
	return options
}

// dumpAndLoad runs the old version on a copy, so that nothing can write to what is dumped, and no crash can harm the old data.
func (u *upgrade) dumpAndLoad(ctx context.Context, w *client.Writer) (database.Server, error) {
	const copied, oldPort, newPort = "/side/data", "5432", "5433"
	source, target := u.server, u.server
	source.Port, target.Port = oldPort, newPort
	scratch, err := u.Migration.Work.ScratchVolume(ctx, w)
	if err != nil {
		return target, err
	}
	side := helper.Mount{Source: scratch, Target: "/side", Write: true}
	if err := u.copyTo(ctx, w, copied, postgresAfterCopy, side); err != nil {
		return target, err
	}
	source, err = u.serve(ctx, w, "the old version", helper.Job{
		Image: u.server.Container.ImageID, Env: []string{"PGDATA=" + copied}, Mounts: []helper.Mount{side},
		Args: postgresOptions(oldPort, copied, "default_transaction_read_only=on"),
	}, source)
	if err != nil {
		return target, err
	}
	w.Say("counting the rows of the old version")
	if u.before, err = source.Census(ctx, u.Migration.Work.Probe(w)); err != nil {
		return target, err
	}

	initialise := source.Job(database.Task{Name: "initdb", Script: postgresInit, Image: u.imageID, Env: u.folders(), Mounts: u.bothMounts()})
	initialise.WritableRoot = true
	printed, err := u.Migration.Work.Run(ctx, w, initialise)
	if err == nil {
		_, err = source.Answer(printed)
	}
	if err != nil {
		return target, failed("could not be given a new cluster", source, err)
	}
	// Until the load, the new cluster has only the first user, who is most often one of these.
	target.Accounts = append(slices.Clone(target.Accounts), database.Account{User: "postgres"})
	side.Write = false
	target, err = u.serve(ctx, w, "the new version", helper.Job{
		Image: u.imageID, Network: "container:" + source.Container.ID, Mounts: []helper.Mount{side, {Source: u.new.source, Target: u.new.target, Write: true}},
		Args: postgresOptions(newPort, u.new.data, "synchronous_commit=off", "max_parallel_workers=0"),
	}, target)
	if err != nil {
		return target, err
	}
	w.Say("dumping and loading")
	if _, err := source.Run(ctx, u.Migration.Work.Probe(w), database.Task{Name: "load", Script: postgresLoad, Image: u.imageID, Env: []string{"NEW_PORT=" + newPort}}); err != nil {
		return target, failed("could not be loaded into version "+u.to.String(), source, err)
	}
	return target, nil
}
