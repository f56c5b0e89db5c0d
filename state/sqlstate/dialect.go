package sqlstate

import (
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scope"
)

// dialect is what differs between the databases.
type dialect struct {
	isSQLite bool
	types    map[columnar.Kind]string
}

var (
	postgres = dialect{types: map[columnar.Kind]string{
		columnar.Bool: "boolean", columnar.Int32: "integer", columnar.Int64: "bigint", columnar.Uint64: "bigint",
		columnar.Float64: "double precision", columnar.String: "text", columnar.Bytes: "bytea", columnar.Timestamp: "timestamptz",
	}}
	sqlite = dialect{isSQLite: true, types: map[columnar.Kind]string{
		columnar.Bool: "boolean", columnar.Int32: "integer", columnar.Int64: "integer", columnar.Uint64: "integer",
		columnar.Float64: "real", columnar.String: "text", columnar.Bytes: "blob", columnar.Timestamp: "timestamp",
	}}
)

// dialectOf goes by the driver's type, since asking would need a connection.
func dialectOf(db *sql.DB) dialect {
	if db != nil && strings.Contains(strings.ToLower(fmt.Sprintf("%T", db.Driver())), "sqlite") {
		return sqlite
	}
	return postgres
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteAll(names []string, prefix string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = prefix + quote(name)
	}
	return strings.Join(quoted, ", ")
}

// parameters spells rows of parameters. With casts, PostgreSQL compares a key with a narrower column in place of refusing it.
func (d dialect) parameters(schema columnar.Schema, rows int, cast bool) string {
	var text strings.Builder
	for n := range rows * len(schema) {
		switch {
		case n == 0:
			text.WriteString("(")
		case n%len(schema) == 0:
			text.WriteString("), (")
		default:
			text.WriteString(", ")
		}
		if d.isSQLite {
			text.WriteString("?")
			continue
		}
		text.WriteString("$" + strconv.Itoa(n+1))
		if kind := schema[n%len(schema)].Type.Kind; cast && kind != columnar.String {
			text.WriteString("::" + d.types[kind])
		}
	}
	return text.String() + ")"
}

func (d dialect) whereKeys(key columnar.Schema, rows int) string {
	list := d.parameters(key, rows, true)
	if d.isSQLite {
		list = "VALUES " + list
	}
	return fmt.Sprintf(" WHERE (%s) IN (%s)", quoteAll(key.Names(), "t."), list)
}

func (d dialect) createStatement(table string, key, values columnar.Schema) string {
	var columns []string
	for _, f := range append(key[:len(key):len(key)], values...) {
		columns = append(columns, quote(f.Name)+" "+d.types[f.Type.Kind])
	}
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", table, strings.Join(columns, ", "), quoteAll(key.Names(), ""))
}

// classify marks an error as passing, unless the database says that the statement or the login is wrong.
func classify(err error) error {
	var fromPostgres interface{ SQLState() string }
	var fromSQLite interface{ Code() int }
	const sqliteBadStatement = 1
	switch {
	case err == nil:
		return nil
	case errors.As(err, &unfitError{}):
		return err
	case errors.As(err, &fromPostgres):
		for _, class := range []string{"22", "28", "3D", "3F", "42"} { // bad data, login, database, schema and statement
			if strings.HasPrefix(fromPostgres.SQLState(), class) {
				return err
			}
		}
	case errors.As(err, &fromSQLite) && fromSQLite.Code() == sqliteBadStatement:
		return err
	}
	return scope.Retriable{Err: err}
}
