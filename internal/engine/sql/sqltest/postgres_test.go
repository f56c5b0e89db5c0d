//go:build peers

package sqltest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/testrig/postgres"
)

var (
	server      *postgres.Server
	startServer = sync.OnceValue(func() (err error) {
		server, err = postgres.Start(context.Background())
		return err
	})
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // thousands of short jobs make much garbage, and keep little
	code := m.Run()
	if server != nil {
		server.Close()
	}
	os.Exit(code)
}

// oracle is a session of PostgreSQL.
type oracle struct {
	t     *testing.T
	conn  *pgconn.PgConn
	types *pgtype.Map
}

func newOracle(t *testing.T) *oracle {
	require.NoError(t, startServer())
	conn, err := pgconn.Connect(t.Context(), server.URL+"&timezone=UTC&jit=off&statement_timeout=20s&synchronous_commit=off")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return &oracle{t, conn, pgtype.NewMap()}
}

func (o *oracle) run(statements string) {
	o.t.Helper()
	require.NoError(o.t, o.conn.Exec(o.t.Context(), statements).Close())
}

// ask answers a query over the tables of a schema.
func (o *oracle) ask(schema, query string) (rows []row, err error) {
	results, err := o.conn.Exec(o.t.Context(), "SET search_path = "+schema+";"+query).ReadAll()
	if err != nil {
		return nil, err
	}
	result := results[len(results)-1]
	for _, texts := range result.Rows {
		var r row
		for i, text := range texts {
			r = append(r, o.valueOf(result.FieldDescriptions[i].DataTypeOID, text))
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// valueOf gives a value as a sink would write it.
func (o *oracle) valueOf(oid uint32, text []byte) any {
	if text == nil {
		return nil
	}
	switch oid {
	case pgtype.BoolOID:
		return text[0] == 't'
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
		if json.Valid(text) {
			return json.Number(text)
		}
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		if at, err := time.Parse(time.DateTime, strings.TrimSuffix(string(text), "+00")); err == nil {
			return at.Format(time.RFC3339Nano)
		}
	}
	if known, ok := o.types.TypeForOID(oid); ok {
		if array, ok := known.Codec.(*pgtype.ArrayCodec); ok {
			var items [][]byte
			require.NoError(o.t, o.types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &items))
			list := []any{}
			for _, item := range items {
				list = append(list, o.valueOf(array.ElementType.OID, item))
			}
			return list
		}
	}
	return string(text)
}

func (t table) postgresColumns() (columns []string) {
	for _, f := range t.schema() {
		columns = append(columns, f.Name+" "+postgresType(f.Type))
	}
	return columns
}

// definition makes the table in a schema.
func (t table) definition(schema string) string {
	columns := t.postgresColumns()
	if t.key != nil {
		columns = append(columns, "PRIMARY KEY ("+strings.Join(t.key, ", ")+")")
	}
	return fmt.Sprintf("CREATE TABLE %s.%s (%s);", schema, t.name, strings.Join(columns, ", "))
}

func postgresType(t columnar.Type) string {
	switch t.Kind {
	case columnar.List:
		return postgresType(t.Fields[0].Type) + "[]"
	case columnar.Int32:
		return "integer"
	case columnar.Int64:
		return "bigint"
	case columnar.Float64:
		return "float8"
	case columnar.String:
		return "text"
	case columnar.Timestamp:
		return "timestamptz"
	}
	return t.String()
}
