package mask

import (
	"strings"
	"testing"
)

func TestHarmlessValuesShow(t *testing.T) {
	expect(t, New(nil).DotEnv, strings.Split(strings.TrimSpace(`
DB_HOST=db
PGHOST=db.home.lan:5432
ALLOWED_HOSTS="localhost,*.example.com, 10.0.0.0/8"
APP_PORT=127.0.0.1:8080:80
USER_UID=1000
UPLOAD_LIMIT=16G
RATE_WINDOW_MS=900000
LOG_LEVEL=info
TIMEZONE=America/New_York
TAG=v1.2.3-alpine
IMAGE=ghcr.io/me/app:1.2
DATA=/srv/app
CONFIG_FILE=app.yaml
POSTGRES_USER=app_user
ADMIN_EMAIL=me@example.com
SITE_TITLE=My Home Wiki
BACKUP=0 3 * * *
JAVA_OPTS=-Xms512m -Duser.timezone=UTC
DB_PASSWORD_FILE=/run/secrets/db
TOKEN_EXPIRY=24h
AUTH_METHOD=trust
KEYCLOAK_URL=https://sso.example.com/realms/home
DATABASE_URL=postgres://app:${DB_PASSWORD}@db:5432/app?sslmode=disable
PUBLIC=http://${HOST:-localhost}:${PORT:-8080}/
DB_NAME=${PG:-app}
ANY=${APP_DOMAIN:-example.com}
API_KEY= # fill this in
# LOG_LEVEL=debug # or info`), "\n")...)
}

func TestDoubtfulValuesStayHidden(t *testing.T) {
	expect(t, New(nil).DotEnv, strings.Split(strings.TrimSpace(`
ANYTHING=«sunshine»
DOOR=«4711»
DB_PASSWORD=«5432»
DB_PASSWORD=«postgres»
PASSWORD_DB=«sunshine»
PASSWORD_FILE=«sunshine»
SECRET_PATH=«/sunshine»
ADMIN_PIN=«123»
INVITE_CODE=«123»
NTFY_TOPIC=«alerts»
DB_HOST=«me:sunshine@db»
DB_HOST=«Zx81kQp07L»
DB_NAME=«summer2024»
USER=«me:sunshine»
USER=«me;sunshine»
USER=«me/sunshine»
SMB_USER=«me sunshine»
DB_CONNECTION=«Server=db;Pwd=x»
CLIENT_ID=«f3a9c1d07be24c55a1»
DATA_DIR=«/k3J9x/Qm2Zp7»
JAVA_OPTS=«-Xmx1g -Ddb.password=sunshine»
EXTRA_ARGS=«--token sunshine»
DB_NAME=${DB_PASSWORD:-«sunshine»}
DB_PASSWORD=${DB_NAME:-«sunshine»}
DATABASE_URL=postgres://app:«p@ss#w:rd»@db/app
DATABASE_URL=postgres://db/app?user=me&password=«sunshine»
DATABASE_URL=«postgres://u:p@db/app?password=a@b»
REDIS_URL=redis://:${PW:-«sunshine»}@cache
REPO_URL=https://«sunshine»@git.example.com/me/app.git
STATUS_URL=https://kuma.lan/api/push/«sunshine»?status=«up»
ANY_URL=https://example.com/«AbCdEf»
ANY_URL=https://example.com/a#«sunshine»
WEBHOOK_URL=https://example.com/«plain/words»
ALERT_URL=https://ntfy.sh/«alerts»
ALERT_URL=somepush://«sunshine@device»
URLS=http://a:«b»@one,http://c:«d»@two
TZ=UTC # was «sunshine»
ADMIN_HASH=«x» # «admin:sunshine»
DB_PASSWORD=«x» # «hunter2»
DB_PASSWORD=«x» # optional
TZ=UTC # the password is «sunshine»
TZ=UTC # try «Zx81kQp07LmA» or «k3J9xQm2Zp7a/Ab+9==»
# A=${B:-«Zx81kQp07LmA»}
# A=«sunshine» # B=«rain»`), "\n")...)
	expect(t, New(nil).DotEnv, "TZ=UTC\n# LOGIN=\"«{\n#   \\\"code\\\":\\\"abc\\\"\n# }»\"\n", "TZ=«UTC\rANY=sunshine»", "# The token is required. It was moved to the vault.\n")
}

func TestComposeFileExplainsValues(t *testing.T) {
	const file = "services:\n  cache:\n    image: redis:${FLAVOUR}${DB_PASSWORD}\n    volumes: ['$WHERE:/data']\n"
	expect(t, New(nil).WithCompose(file).DotEnv, "FLAVOUR=alpine\nWHERE=store\nPEER=cache:6379\nOTHER=«alpine»\nDB_PASSWORD=«cache»\n", "FLAVOUR=«Zx81kQp07LmA»")
	expect(t, New(nil).Compose, file+"    environment: [PEER=cache, OTHER=«store»]\n")
}

func TestLabelsCommandsAndInlineFiles(t *testing.T) {
	expect(t, New(nil).Compose, `services:
  a:
    image: app@sha256:6847bc19bdd43db921bce624b02e06cdb57efb53251b13f095808e2787c69ccf
    labels:
      - homepage.widgets[1].key=«sunshine»
      - caddy.basic_auth.me=«anything»
      - caddy.tls.dns=porkbun «pk1a9f3c07be2»
      - traefik.http.routers.s3web2.rule=Host(`+"`a.example.com`"+`)
      #- traefik.http.routers.a.rule=Host(`+"`b.example.com`"+`)
      #- homepage.widgets[0].key=«sunshine»
    healthcheck: {test: 'mysqladmin ping -p$${MYSQL_PASSWORD}'}
    command: tunnel run «3f2a9c1d-07be-4c55-a1f3-9c1d07be24c5» --url ntfy://«host/topic»
configs:
  c:
    content: |
      interval: 15s
      password: «sunshine»
`)
}

func TestEditsThatMoveHiddenValues(t *testing.T) {
	const original = `services:
  web:
    environment:
      - URL=postgres://u:s-url@localhost:5433/app
      - LIVE=s-live # why
      #- OLD=s-old
  db:
    environment:
      QUOTED: "s-\"quoted"
      # LIVE: s-other
`
	m := New(nil)
	for name, c := range map[string]struct{ edits, want []string }{
		"uncomment":        {edits: []string{"#- OLD", "- OLD"}},
		"uncomment a key":  {edits: []string{"# LIVE", "LIVE"}},
		"comment out":      {edits: []string{"- LIVE", "# - LIVE", "      QUOTED", "#      QUOTED"}},
		"rename a service": {edits: []string{"  web:", "  front:"}},
		"rename both":      {edits: []string{"  web:", "  front:", "  db:", "  store:"}},
		"another service":  {edits: []string{"localhost:5433", "db:5432"}},
	} {
		got, err := m.RestoreCompose(edit(t, m.Compose(original), c.edits...), original)
		if want := edit(t, original, c.edits...); err != nil || got != want {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
		if changes := m.ComposeChanges(original, got); len(changes.Dropped) > 0 && name != "comment out" {
			t.Errorf("%s: %v", name, changes)
		}
	}
	exposing := edit(t, m.Compose(original), "      # LIVE", "    labels:\n      LIVE", "      #- OLD", "    hostname: |\n      - OLD")
	if got, err := m.RestoreCompose(exposing, original); err == nil && strings.Contains(m.Compose(got), "s-o") {
		t.Errorf("shows:\n%s", m.Compose(got))
	}
	if got, err := m.RestoreDotEnv("#A="+Placeholder+"\nA="+Placeholder+"\n", "A=s-1\n#A=s-2\n"); got != "#A=s-1\nA=s-2\n" {
		t.Errorf("swapped: %q, %v", got, err)
	}
}

func TestBrokenComposeCanBeMended(t *testing.T) {
	m := New(nil)
	for _, c := range []struct{ file, mistake, mended string }{
		{"services:\n  a:\n    image: app:1\n\tports: [\"80:80\"]\n    environment:\n      - A=«s-1»\n      - PORT=80\n", "\tports", "    ports"},
		{"services:\n  a:\n    environment:\n      lower: «s-1»\n     other: «s-2»\n    image: app:1\n", "     other", "      other"},
		{"services:\n  a:\n    environment:\n      A: \"«s-1»\n      PEM: «|\n        s-2: x»\n    restart: \"no\"\n", "\n      PEM", "\"\n      PEM"},
		{"x-pw: &pw «s-1»\nservices:\n  a:\n    command: run --token «s-2»\n     image: x\n    environment: {«a: s-3, b: *pw»}\n", "     image", "    image"},
	} {
		expect(t, m.Compose, c.file)
		original, masked := both(c.file)
		got, err := m.RestoreCompose(edit(t, masked, c.mistake, c.mended), original)
		if _, invalid := parseYAML(got); err != nil || invalid != nil || got != edit(t, original, c.mistake, c.mended) || strings.Contains(m.Compose(got), "s-") {
			t.Errorf("%q: got %q, %v, %v", original, got, err, invalid)
		}
		if changes := m.ComposeChanges(original, got); changes.Dropped != nil {
			t.Errorf("%q: mending it drops %v", original, changes.Dropped)
		}
	}
	const original = "services:\n  a:\n\timage: x\n    environment:\n      lower: s-1\n"
	if got, err := m.RestoreCompose(edit(t, m.Compose(original), "\t", "    ", "environment", "labels"), original); err == nil {
		t.Errorf("a variable became a label: %q", got)
	}
}
