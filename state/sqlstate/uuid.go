package sqlstate

import (
	"context"
	"fmt"
	"regexp"

	"github.com/varve-stream/varve/columnar"
)

// canonicalUUID is the one spelling that PostgreSQL gives back. It takes others, but they would be several keys for one row.
var canonicalUUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// findUUIDs notes which of a key's columns have PostgreSQL's type uuid. SQLite's types refuse nothing.
func (t *table) findUUIDs(ctx context.Context, key columnar.Schema) error {
	if t.isSQLite {
		return nil
	}
	rows, err := t.db.QueryContext(ctx, t.selectAll(key)+" WHERE false")
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	for i, column := range columns {
		t.isUUID.Store(key[i].Name, column.DatabaseTypeName() == "UUID")
	}
	return rows.Err()
}

// AcceptLookup implements scope.External. One malformed UUID would fail the statement for every key in it.
func (t *table) AcceptLookup(keys *columnar.Batch, row int) error {
	for i, c := range keys.Columns {
		if c.Type.Kind != columnar.String || c.IsNull(row) {
			continue
		}
		if isUUID, seen := t.isUUID.Load(keys.Schema[i].Name); seen && isUUID.(bool) && !canonicalUUID.Match(c.Bytes(row)) {
			return fmt.Errorf("the key %.100q is not a UUID in lower case with hyphens, as the table gives them back", c.Bytes(row))
		}
	}
	return nil
}
