package docker

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/shell"
)

// A simulated database keeps three files of text in its data folder. The scripts that
// talk to one are not run: a helper does here what the task that it is named for does.
const (
	// ContentsFile has lines of KIND NAME [NUMBER]. A table or an extension is in the database above it.
	ContentsFile = "contents"
	// LoginsFile has lines of USER PASSWORD.
	LoginsFile  = "logins"
	VersionFile = "version"

	taskVariable       = "RARCANE_DATABASE_TASK"
	databaseEntrypoint = "database-entrypoint.sh"
)

// DatabaseImage returns an image like the official one of postgres, mariadb, mysql or redis.
func DatabaseImage(at time.Time, kind, version string) Image {
	image := NewImage(at, map[string]string{"postgres": "postgres", "mariadb": "mariadbd", "mysql": "mysqld", "redis": "redis-server"}[kind])
	image.Entrypoint, image.Env = []string{databaseEntrypoint}, []string{"SIMULATED_KIND=" + kind, "SIMULATED_VERSION=" + version}
	if major, _, _ := strings.Cut(version, "."); kind == "postgres" && major >= "18" {
		image.Env = append(image.Env, "PG_MAJOR="+major, "PGDATA=/var/lib/postgresql/"+major+"/docker")
	} else if kind == "postgres" {
		image.Env = append(image.Env, "PG_MAJOR="+major, "PGDATA=/var/lib/postgresql/data")
	}
	return image
}

// variable returns the first of these variables that is set.
func (c *Container) variable(names ...string) (value string) {
	for _, name := range slices.Backward(names) {
		for _, pair := range c.Env {
			if found, ok := strings.CutPrefix(pair, name+"="); ok {
				value = cmp.Or(found, value)
			}
		}
	}
	return value
}

func (c *Container) isDatabase() bool {
	return slices.Equal(c.Entrypoint, []string{databaseEntrypoint}) && (len(c.Cmd) == 0 || c.Cmd[0] != "sh")
}

func (c *Container) kind() string { return c.variable("SIMULATED_KIND") }

func (c *Container) dataFile(name string) string {
	return path.Join(map[string]string{"postgres": c.variable("PGDATA"), "mariadb": "/var/lib/mysql", "mysql": "/var/lib/mysql", "redis": "/data"}[c.kind()], name)
}

func (c *Container) readData(name string) string {
	text, _ := c.files.Read(c.dataFile(name))
	return text
}

func (c *Container) startDatabaseProgram(_, _ []string, _ shell.FS, at time.Time) (*shell.Process, error) {
	if c.isDatabase() {
		return shell.StartFunc(at, false, c.serve), nil
	}
	return shell.StartFunc(at, true, c.runTask), nil
}

// serve makes the data at the first start, and only then reads the passwords in its variables.
func (c *Container) serve() (string, error) {
	version, found := c.variable("SIMULATED_VERSION"), c.readData(VersionFile)
	major := func(version string) string { return strings.Split(version, ".")[0] }
	switch {
	case c.kind() == "redis":
	case found == "" && c.kind() == "postgres":
		user := cmp.Or(c.variable("POSTGRES_USER"), "postgres")
		c.files.Write(c.dataFile(ContentsFile), "role "+user+"\ndatabase postgres\n")
		c.files.Write(c.dataFile(LoginsFile), user+" "+c.variable("POSTGRES_PASSWORD")+"\n")
	case found == "":
		c.files.Write(c.dataFile(LoginsFile), "root "+c.variable("MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD")+"\n"+
			c.variable("MARIADB_USER", "MYSQL_USER")+" "+c.variable("MARIADB_PASSWORD", "MYSQL_PASSWORD")+"\n")
	case c.kind() == "postgres" && major(found) != major(version):
		return "", errors.New("FATAL:  database files are incompatible with server")
	case c.kind() == "mariadb" && c.variable("MARIADB_AUTO_UPGRADE") == "":
		version = found
	}
	if c.kind() != "redis" && found != version {
		c.files.Write(c.dataFile(VersionFile), version)
	}
	return "ready to accept connections\n", nil
}

// accepts trusts what comes from PostgreSQL's own loopback address, as the official image does.
func (c *Container) accepts(host, user, password string) bool {
	if c.kind() == "redis" {
		at := slices.Index(c.Cmd, "--requirepass")
		return at < 0 || slices.Index(c.Cmd[at+1:], password) == 0
	}
	return slices.ContainsFunc(strings.Split(c.readData(LoginsFile), "\n"), func(line string) bool {
		name, stored, _ := strings.Cut(line, " ")
		return name == user && (stored == password || c.kind() == "postgres" && host == "127.0.0.1")
	})
}

// A databaseTask returns what its script prints, once the helper has logged in to the server.
type databaseTask func(helper, server *Container) (string, error)

var databaseTasks = map[string]databaseTask{
	"census": census, "set-password": setPassword, "load": load, "write-mark": writeMark,
	"login": nothing, "check-upgrade": nothing, "upgrade-tables": nothing, "initdb": initdb,
}

func (c *Container) runTask() (string, error) {
	if c.variable(taskVariable) == "copy" {
		c.copyData(c.variable("OLD"), c.variable("COPY"))
		return "", nil
	}
	if c.variable(taskVariable) == "final-write-mark" {
		contents, _ := c.files.Read(path.Join(c.variable("DATA"), ContentsFile))
		return hashOf(contents) + "\nend of output\n", nil
	}
	server, err := c.engine.Container(strings.TrimPrefix(c.Networks[0], "container:"))
	if err != nil || c.kind() == "" {
		return "", errors.New("sh: the client: not found")
	}
	answer := "refused\npassword authentication failed\n"
	logsIn := func(n string) bool {
		password, inFile := c.files.Read(cmp.Or(c.variable("PASSWORD_FILE_"+n), "/none"))
		if !inFile {
			password = c.variable("PASSWORD_" + n)
		}
		return server.accepts(c.variable("HOST"), c.variable("USER_"+n), strings.TrimSpace(password))
	}
	if !server.isDatabase() || server.State != Running {
		answer = "down\nno response\n"
	} else if slices.ContainsFunc(strings.Fields(c.variable("LOGINS")), logsIn) {
		if answer, err = databaseTasks[c.variable(taskVariable)](c, server); err != nil {
			return "", err
		}
		answer = "accepted\n" + answer
	}
	return "answer " + base64.StdEncoding.EncodeToString([]byte(answer)) + "\nend of output\n", nil
}

func census(helper, server *Container) (string, error) {
	var out strings.Builder
	for line := range strings.Lines("version " + server.variable("SIMULATED_VERSION") + "\n" + server.readData(ContentsFile)) {
		words := append(strings.Fields(line), "0")
		if len(words) < 3 {
			return "", errors.New("ERROR:  invalid page in block 0")
		}
		if words[0] == "table" && helper.variable("ROWS") == "" {
			words[2] = "0"
		}
		fmt.Fprintf(&out, "%s %x %s\n", words[0], words[1], words[2])
	}
	return out.String(), nil
}

func writeMark(_, server *Container) (string, error) {
	return hashOf(server.readData(ContentsFile)) + "\n", nil
}

func nothing(_, _ *Container) (string, error) { return "", nil }

func setPassword(helper, server *Container) (string, error) {
	user := helper.variable("ACCOUNT")
	others := slices.DeleteFunc(slices.Collect(strings.Lines(server.readData(LoginsFile))), func(line string) bool { return strings.HasPrefix(line, user+" ") })
	server.files.Write(server.dataFile(LoginsFile), user+" "+helper.variable("NEW_PASSWORD")+"\n"+strings.Join(others, ""))
	return "", nil
}

func (c *Container) copyData(from, to string) {
	for _, name := range c.files.List(from) {
		content, _ := c.files.Read(path.Join(from, name))
		c.files.Write(path.Join(to, name), content)
	}
}

func initdb(helper, server *Container) (string, error) {
	helper.files.Write(path.Join(helper.variable("NEW"), VersionFile), helper.variable("SIMULATED_VERSION"))
	helper.files.Write(path.Join(helper.variable("NEW"), LoginsFile), server.readData(LoginsFile))
	return "", nil
}

// load fills the server that shares this one's network. It has no extension "retired", and loses the rows of a table "leaky".
func load(helper, server *Container) (string, error) {
	target := Find(helper.engine.Containers, func(c *Container) bool { return c.isDatabase() && c.Networks[0] == helper.Networks[0] })
	contents := server.readData(ContentsFile)
	if strings.Contains(contents, "extension retired") {
		return "", errors.New(`ERROR:  extension "retired" is not available`)
	}
	target.files.Write(target.dataFile(ContentsFile), strings.ReplaceAll(contents, "table leaky ", "table leaky 0 "))
	return "", nil
}
