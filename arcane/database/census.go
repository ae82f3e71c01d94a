package database

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
)

// A Census is what a server holds. It has names and numbers, and none of the data.
type Census struct {
	Engine  string `json:"engine"`
	Version string `json:"version"`
	// Roles are PostgreSQL's, sorted.
	Roles     []string            `json:"roles,omitempty"`
	Databases map[string]Contents `json:"databases"`
}

// Contents are what one database holds.
type Contents struct {
	// Rows has each table's number of rows.
	Rows map[string]int64 `json:"rows,omitempty"`
	// Extensions are PostgreSQL's, sorted.
	Extensions []string `json:"extensions,omitempty"`
	// Keys are those of Redis that do not expire.
	Keys int64 `json:"keys,omitzero"`
}

// Totals sum a census up, for an answer.
type Totals struct {
	Databases int   `json:"databases"`
	Tables    int   `json:"tables,omitzero"`
	Rows      int64 `json:"rows,omitzero"`
	Keys      int64 `json:"keys,omitzero"`
}

// Census asks a running server what it holds. It counts every row, and waits for a server that is still starting.
func (s Server) Census(ctx context.Context, p helper.Probe) (Census, error) {
	return s.census(ctx, p, "ROWS=true")
}

// Outline is Census without the counting, which can take long: every table has no rows.
func (s Server) Outline(ctx context.Context, p helper.Probe) (Census, error) {
	return s.census(ctx, p, "ROWS=")
}

func (s Server) census(ctx context.Context, p helper.Probe, rows string) (Census, error) {
	lines, err := s.Run(ctx, p, Task{Name: "census", Script: engines[s.Engine].census, Env: []string{rows}, Patience: startPatience})
	if err != nil {
		return Census{}, err
	}
	census, ok := readCensus(s.Engine, lines)
	if !ok {
		return Census{}, client.Errorf(client.UpstreamError, "what %s holds could not be read", s).WithHint("Call again.")
	}
	return census, nil
}

// readCensus reads records of the form KIND NAME [NUMBER], with the name in hex. A table or an extension is in the last database.
func readCensus(engine string, lines []string) (Census, bool) {
	c := Census{Engine: engine, Databases: map[string]Contents{}}
	var current string
	for _, line := range lines {
		words := append(strings.Fields(line), "0")
		if len(words) < 3 {
			return c, false
		}
		decoded, nameErr := hex.DecodeString(words[1])
		number, numberErr := strconv.ParseInt(words[2], 10, 64)
		if cmp.Or(nameErr, numberErr) != nil {
			return c, false
		}
		name := strings.ToValidUTF8(string(decoded), "?")
		switch held, isIn := c.Databases[current]; {
		case words[0] == "version":
			c.Version, _, _ = strings.Cut(name, " ")
		case words[0] == "role":
			c.Roles = append(c.Roles, name)
		case words[0] == "database":
			current, c.Databases[name] = name, Contents{Rows: map[string]int64{}, Keys: number}
		case words[0] == "table" && isIn:
			held.Rows[name] += number
		case words[0] == "extension" && isIn:
			held.Extensions = append(held.Extensions, name)
			slices.Sort(held.Extensions)
			c.Databases[current] = held
		default:
			return c, false
		}
	}
	slices.Sort(c.Roles)
	return c, c.Version != ""
}

// Totals returns the sums over all databases.
func (c Census) Totals() Totals {
	sum := Totals{Databases: len(c.Databases)}
	for _, held := range c.Databases {
		sum.Tables, sum.Rows, sum.Keys = sum.Tables+len(held.Rows), sum.Rows+held.rows(), sum.Keys+held.Keys
	}
	return sum
}

// Outline returns the census as Server.Outline would have given it.
func (c Census) Outline() Census {
	c.Databases = maps.Clone(c.Databases)
	for name, held := range c.Databases {
		held.Rows = maps.Clone(held.Rows)
		for table := range held.Rows {
			held.Rows[table] = 0
		}
		c.Databases[name] = held
	}
	return c
}

// IsEmpty reports whether the server holds no row and no key.
func (c Census) IsEmpty() bool { return c.Totals().Rows+c.Totals().Keys == 0 }

func (c Contents) rows() (sum int64) {
	for _, rows := range c.Rows {
		sum += rows
	}
	return sum
}

// Differences names all that want has and c lacks, and each count that is not the same. It is for two looks at data that nothing wrote to.
func (c Census) Differences(want Census) (found []string) {
	for _, role := range absent(want.Roles, c.Roles) {
		found = append(found, "role "+role+" is missing")
	}
	for _, name := range slices.Sorted(maps.Keys(want.Databases)) {
		was := want.Databases[name]
		is, exists := c.Databases[name]
		if was.Keys != is.Keys {
			found = append(found, fmt.Sprintf("database %s has %d keys, not %d", name, is.Keys, was.Keys))
		}
		if !exists && c.Engine != inventory.Redis { // Redis lists none that is empty.
			found = append(found, "database "+name+" is missing")
			continue
		}
		for _, extension := range absent(was.Extensions, is.Extensions) {
			found = append(found, "extension "+extension+" of "+name+" is missing")
		}
		for _, table := range slices.Sorted(maps.Keys(was.Rows)) {
			if rows, has := is.Rows[table]; !has {
				found = append(found, "table "+table+" of "+name+" is missing")
			} else if rows != was.Rows[table] {
				found = append(found, fmt.Sprintf("table %s of %s has %d rows, not %d", table, name, rows, was.Rows[table]))
			}
		}
	}
	return found
}

// Losses names each database that held something in earlier, and that c lacks or has with nothing in it.
// It is for data that has been in use between the two looks, so that its tables and counts may differ.
func (c Census) Losses(earlier Census) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(earlier.Databases)) {
		was := earlier.Databases[name]
		switch is, exists := c.Databases[name]; {
		case was.Keys > 0 && is.Keys == 0:
			found = append(found, fmt.Sprintf("database %s has none of its %d keys", name, was.Keys))
		case len(was.Rows) > 0 && !exists:
			found = append(found, "database "+name+" is missing")
		case len(was.Rows) > 0 && len(is.Rows) == 0:
			found = append(found, fmt.Sprintf("database %s has none of its %d tables", name, len(was.Rows)))
		case was.rows() > 0 && is.rows() == 0:
			found = append(found, fmt.Sprintf("database %s has none of its %d rows", name, was.rows()))
		}
	}
	return found
}

func absent(names, from []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(from, name) })
}
