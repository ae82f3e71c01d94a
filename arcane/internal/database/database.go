// Package database recognises the images of databases by their names.
package database

import (
	"path"
	"slices"
	"strings"
)

// An Engine is a kind of database.
type Engine struct {
	Name string
	// Port is the one on which it listens unless told otherwise.
	Port int
	// DataFolder holds its data in the usual image.
	DataFolder string
	// Cache marks one that is often run for data that may be lost.
	Cache bool

	// SecondNumberIsMajor marks one whose data is upgraded from 8.0 to 8.4 as others' is from 8 to 9.
	SecondNumberIsMajor bool

	// images are the last parts of its images' names.
	images []string
}

var engines = []Engine{
	{Name: "PostgreSQL", Port: 5432, DataFolder: "/var/lib/postgresql", images: []string{
		"postgres", "postgresql", "postgis", "pgvector", "pgvecto-rs", "vchord-postgres", "timescaledb", "timescaledb-ha", "pgautoupgrade",
	}},
	{Name: "MySQL", Port: 3306, DataFolder: "/var/lib/mysql", SecondNumberIsMajor: true, images: []string{"mysql", "mysql-server", "percona", "percona-server"}},
	{Name: "MariaDB", Port: 3306, DataFolder: "/var/lib/mysql", SecondNumberIsMajor: true, images: []string{"mariadb"}},
	{Name: "MongoDB", Port: 27017, DataFolder: "/data/db", SecondNumberIsMajor: true, images: []string{"mongo", "mongodb", "mongodb-community-server"}},
	{Name: "SQL Server", Port: 1433, DataFolder: "/var/opt/mssql", images: []string{"mssql-server-linux", "azure-sql-edge"}},
	{Name: "Elasticsearch", Port: 9200, DataFolder: "/usr/share/elasticsearch/data", images: []string{"elasticsearch"}},
	{Name: "OpenSearch", Port: 9200, DataFolder: "/usr/share/opensearch/data", images: []string{"opensearch"}},
	{Name: "ClickHouse", Port: 9000, DataFolder: "/var/lib/clickhouse", images: []string{"clickhouse", "clickhouse-server"}},
	{Name: "CouchDB", Port: 5984, DataFolder: "/opt/couchdb/data", images: []string{"couchdb"}},
	{Name: "InfluxDB", Port: 8086, DataFolder: "/var/lib/influxdb2", images: []string{"influxdb"}},
	{Name: "Redis", Port: 6379, DataFolder: "/data", Cache: true, images: []string{"redis", "redis-stack-server", "valkey", "keydb", "dragonfly"}},
	{Name: "Memcached", Port: 11211, Cache: true, images: []string{"memcached"}},
}

// Of returns the engine that an image reference names, whatever its registry and tag.
func Of(image string) (Engine, bool) {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	for _, engine := range engines {
		if slices.Contains(engine.images, name) {
			return engine, true
		}
	}
	return Engine{}, false
}
