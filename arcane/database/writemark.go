package database

import (
	"cmp"
	"context"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
)

// A write mark is the identifier of a PostgreSQL cluster and the number of its next transaction. Only one that writes takes
// a number, and a restart takes none. What changes without a transaction follows: the count of replication slots, and a
// digest of the settings files, one of which ALTER SYSTEM writes. The other engines have nothing of the kind.

const runningMark = `sql <<'SQL'
select system_identifier from pg_control_system();
select txid_snapshot_xmax(txid_current_snapshot());
select count(*) from pg_replication_slots where not temporary;
select encode(sha256(string_agg(pg_read_binary_file(name), '' order by name collate "C")), 'hex') from pg_ls_dir('.') as name
	where name in ('pg_hba.conf', 'pg_ident.conf', 'postgresql.auto.conf', 'postgresql.conf');
SQL`

// The control file is up to date only after a shutdown in good order. It has the number as EPOCH:XID.
const stoppedMark = `control=$(LC_ALL=C pg_controldata "$DATA")
field() { printf '%s\n' "$control" | sed -n "s/^$1: *//p"; }
next=$(field "Latest checkpoint's NextXID")
if test "$(field 'Database cluster state')" = 'shut down'; then
	cd "$DATA"
	settings=$(cat pg_hba.conf pg_ident.conf postgresql.auto.conf postgresql.conf 2>/dev/null | sha256sum)
	echo "$(field 'Database system identifier') $((${next%:*} * 4294967296 + ${next#*:})) $(($(ls pg_replslot | wc -l))) ${settings%% *}"
fi`

// WriteMark returns that of a running server, or "" if it has none. It does not count transactions that are still open.
func (s Server) WriteMark(ctx context.Context, p helper.Probe) (string, error) {
	if s.Engine != inventory.PostgreSQL {
		return "", nil
	}
	lines, err := s.Run(ctx, p, Task{Name: "write-mark", Script: runningMark, Patience: startPatience})
	return strings.Join(lines, " "), err
}

// FinalWriteMark returns that of a PostgreSQL which is stopped, or "" if its files do not tell.
func (s Server) FinalWriteMark(ctx context.Context, p helper.Probe) (string, error) {
	data := VariablesOf(s.Container.Config.Env)["PGDATA"]
	m, isMounted := MountOf(s.Container, data)
	if !isMounted {
		return "", nil
	}
	lines, err := p.Run(ctx, helper.Job{
		Image: s.Container.ImageID, Borrowed: true, Script: stoppedMark, Env: []string{TaskVariable + "=final-write-mark", "DATA=" + data},
		Mounts: []helper.Mount{{Source: cmp.Or(m.Name, m.Source), Target: m.Destination}},
	})
	return strings.Join(lines, " "), err
}
