package database

import (
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/inventory"
)

// An engine is how one kind of database is reached and asked.
type engine struct {
	// programs are those that serve it, for an image of an unknown name.
	programs           []string
	port, portVariable string
	portOptions        []string
	accounts           func(settings) []Account

	// client defines the shell function knock, which tries $user and $password at $HOST and $PORT.
	// It returns 0 if they work, 1 if they are refused, and 2 if the server is not up.
	client string
	// census prints the records that readCensus knows. With $ROWS empty it counts nothing.
	census string
	// setPassword gives $ACCOUNT the password $NEW_PASSWORD. It is empty where the data holds no password.
	setPassword string
}

var engines = map[string]engine{
	inventory.PostgreSQL: {
		programs: []string{"postgres"}, port: "5432", portVariable: "PGPORT", portOptions: []string{"-p", "--port", "port"},
		accounts: postgresAccounts, client: postgresClient, census: postgresCensus, setPassword: postgresSetPassword,
	},
	inventory.MariaDB: mysqlFamily("mariadbd"),
	inventory.MySQL:   mysqlFamily("mysqld"),
	inventory.Redis: {
		programs: []string{"redis-server", "valkey-server"}, port: "6379", portVariable: "REDIS_PORT_NUMBER", portOptions: []string{"--port"},
		accounts: redisAccounts, client: redisClient, census: redisCensus,
	},
}

func mysqlFamily(program string) engine {
	return engine{
		programs: []string{program}, port: "3306", portVariable: "MYSQL_TCP_PORT", portOptions: []string{"--port", "-P"},
		accounts: mysqlAccounts, client: mysqlClient, census: mysqlCensus, setPassword: mysqlSetPassword,
	}
}

func postgresAccounts(s settings) []Account {
	own := s.account("postgres", []string{"POSTGRES_USER", "POSTGRESQL_USERNAME"}, []string{"POSTGRES_PASSWORD", "POSTGRESQL_PASSWORD"})
	if admin := s.account("postgres", nil, []string{"POSTGRESQL_POSTGRES_PASSWORD"}); admin.Variable != "" {
		return []Account{admin, own}
	}
	return []Account{own}
}

func mysqlAccounts(s settings) []Account {
	root := s.account("root", nil, []string{"MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD"})
	own := s.account("", []string{"MARIADB_USER", "MYSQL_USER"}, []string{"MARIADB_PASSWORD", "MYSQL_PASSWORD"})
	random, _, _ := s.first("MARIADB_RANDOM_ROOT_PASSWORD", "MYSQL_RANDOM_ROOT_PASSWORD")
	switch {
	case own.User == "" && own.userFile == "", own.User == root.User:
		return []Account{root}
	case random != "":
		return []Account{own}
	}
	return []Account{root, own}
}

func redisAccounts(s settings) []Account {
	words := slices.Concat(s.split(s.variables["REDIS_ARGS"]), s.split(s.variables["VALKEY_EXTRA_FLAGS"]), s.words())
	a := s.account("default", nil, []string{"REDIS_PASSWORD", "VALKEY_PASSWORD"})
	if given := option(words, "--requirepass"); given != "" && a.passwordFile == "" {
		return []Account{{User: a.User, password: given}}
	}
	if at := slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ".conf") }); at >= 0 && a.Variable == "" {
		a.passwordFile = words[at]
	}
	return []Account{a}
}

const postgresClient = `export PGHOST="$HOST" PGPORT="$PORT" PGDATABASE=postgres PGCLIENTENCODING=UTF8 PGCONNECT_TIMEOUT=10
export PGOPTIONS='-c statement_timeout=0 -c row_security=off -c search_path=pg_catalog'
sql() { psql -X -w -q -t -A -F ' ' -v ON_ERROR_STOP=1 -v VERBOSITY=terse "$@"; }
knock() {
	export PGUSER="$user" PGPASSWORD="$password"
	pg_isready -t 10 || return 2
	sql -c 'select 1' || return 1
}
`

// An extension's own tables differ between its versions, and a materialized view is filled anew by a load. Neither is counted.
const postgresCensus = `sql <<'SQL'
select 'version', encode(textsend(current_setting('server_version')), 'hex');
select 'role', encode(textsend(rolname::text), 'hex') from pg_roles where rolname !~ '^pg_';
select 'database', encode(textsend(datname::text), 'hex') from pg_database where datname <> 'template0' and not datallowconn;
SQL
sql -c 'select datname from pg_database where datallowconn' >/dev/shm/databases
while IFS= read -r PGDATABASE; do
	sql -v rows="${ROWS:-false}" <<'SQL'
select 'database', encode(textsend(current_database()::text), 'hex');
select 'extension', encode(textsend(extname::text), 'hex') from pg_extension;
select format('select ''table'', %L, count(*) from only %s where %L', encode(textsend(n.nspname || '.' || c.relname), 'hex'), c.oid::regclass, :rows)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind = 'r' and n.nspname !~ '^pg_' and n.nspname <> 'information_schema'
	and not exists (select 1 from pg_depend d where d.classid = 'pg_class'::regclass and d.objid = c.oid and d.deptype = 'e')
\gexec
select 'table', encode('large objects', 'hex'), count(*) from pg_largeobject_metadata where :rows having count(*) > 0;
SQL
done </dev/shm/databases`

// psql hashes the password itself, so that the server's log cannot have it. An md5 hash stays one, for the clients that need it.
const postgresSetPassword = `cat >/dev/shm/script <<'SQL'
set default_transaction_read_only = off;
select set_config('password_encryption', 'md5', false) from pg_authid where rolname = :'account' and rolpassword like 'md5%';
\password :"account"
SQL
printf '%s\n%s\n' "$NEW_PASSWORD" "$NEW_PASSWORD" | sql -v account="$ACCOUNT" -f /dev/shm/script >/dev/null`

const mysqlClient = `client=$(command -v mariadb || command -v mysql) || { echo 'the image has no mariadb or mysql client' >&2; exit 127; }
sql() { "$client" --no-defaults --protocol=TCP -h "$HOST" -P "$PORT" --user="$user" --connect-timeout=10 --default-character-set=utf8mb4 -N -B -r "$@"; }
knock() {
	export MYSQL_PWD="$password"
	said=$(sql -e 'select 1' 2>&1) && return 0
	printf '%s\n' "$said"
	case $said in *'ERROR 200'[236]* | *'ERROR 2013'* | *'ERROR 1053'*) return 2 ;; esac
	return 1
}
`

// The first query writes the second. char(96) is the quote for a name.
const mysqlCensus = `sql >/dev/shm/script <<SQL
set sql_mode = '', @q = char(96 using utf8mb4), @rows = '${ROWS:-false}';
select concat('select ''version'', ''', hex(version()), ''';');
select statement from (
	select schema_name as name, concat('select ''database'', ''', hex(schema_name), ''';') as statement from information_schema.schemata
	union all
	select table_schema, concat('select ''table'', ''', hex(table_name), ''', count(*) from ',
		@q, replace(convert(table_schema using utf8mb4), @q, concat(@q, @q)), @q, '.', @q, replace(convert(table_name using utf8mb4), @q, concat(@q, @q)), @q, ' where ', @rows, ';')
	from information_schema.tables where table_type in ('BASE TABLE', 'SYSTEM VERSIONED') and engine not in ('MEMORY', 'FEDERATED', 'CONNECT')
) as found where name not in ('mysql', 'sys', 'information_schema', 'performance_schema') and name not like '#mysql50#%' order by hex(name), statement;
SQL
sql </dev/shm/script`

// A user has one row for each host. Whoever may not list those changes their own. A server that resolves no names
// ignores the rows that have one, and refuses to change them. An error may quote the password, so only its number is told.
const mysqlSetPassword = `case $(sql -e 'select version()') in *MariaDB*) open='password(' shut=')' ;; *) open= shut= ;; esac
escaped=$(printf '%s' "$NEW_PASSWORD" | sed -e 's/\\/\\\\/g' -e "s/'/''/g")
name=$(printf '%s' "$ACCOUNT" | od -An -v -tx1 | tr -d ' \n')
usable="not @@skip_name_resolve or host = 'localhost' or host regexp '[:%_/]' or host not regexp '[^0-9.]'"
if ! sql -e "select concat('for ', quote(user), '@', quote(host)) from mysql.user where hex(user) = upper('$name') and ($usable)" >/dev/shm/rows 2>/dev/null; then
	test "$user" = "$ACCOUNT" || { echo "$user may not change the password of $ACCOUNT" >&2; exit 1; }
	echo >/dev/shm/rows
fi
test -s /dev/shm/rows || { echo "there is no user $ACCOUNT" >&2; exit 1; }
{
	echo "set sql_mode = '';"
	while IFS= read -r row; do printf "set password %s = %s'%s'%s;\n" "$row" "$open" "$escaped" "$shut"; done </dev/shm/rows
} >/dev/shm/script
if test "$user" = root; then quiet='set sql_log_off = 1'; else quiet='do 0'; fi
sql --init-command="$quiet" </dev/shm/script 2>/dev/shm/said || { grep '^ERROR' /dev/shm/said | cut -d: -f1 >&2; exit 1; }`

const redisClient = `client=$(command -v redis-cli || command -v valkey-cli || command -v keydb-cli || command -v redict-cli) || { echo 'the image has no redis-cli' >&2; exit 127; }
ask() { "$client" -h "$HOST" -p "$PORT" "$@"; }
knock() {
	case $file in *.conf) password=$(sed -n 's/^ *requirepass  *//p' "$file" | tail -n 1 | tr -d '\r' | sed "s/^[\"']\(.*\)[\"']\$/\1/") ;; esac
	if test -n "$password"; then export REDISCLI_AUTH="$password"; else unset REDISCLI_AUTH; fi
	said=$(ask PING 2>&1) || :
	printf '%s\n' "$said"
	case $said in *PONG*) return 0 ;; *NOAUTH* | *WRONGPASS* | *NOPERM*) return 1 ;; esac
	return 2
}
`

// A key that expires may be gone a moment later, so only the others are counted.
const redisCensus = `{ ask INFO server; ask INFO keyspace; } >/dev/shm/info
grep -q '^# Keyspace' /dev/shm/info || { echo 'the server does not answer INFO' >&2; exit 1; }
hex() { printf '%s' "$1" | od -An -v -tx1 | tr -d ' \n'; }
tr -d '\r' </dev/shm/info | while IFS=':=,' read -r name first keys _ expiring _; do
	case $name in
	redis_version) echo "version $(hex "$first")" ;;
	db[0-9]*) echo "database $(hex "$name") $((keys - expiring))" ;;
	esac
done`
