package bind

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

type tables map[string]op.Edge

func (t tables) Names() []string { return slices.Collect(maps.Keys(t)) }

func (t tables) Table(name string) (op.Edge, bool) {
	edge, ok := t[name]
	return edge, ok
}

func schema(text string) columnar.Schema { return must(columnar.ParseSchema(text)) }

var shop = tables{
	"orders":    {Columns: schema("id: int64, customer: int64, cents: int64"), UpdateKey: []string{"id"}},
	"customers": {Columns: schema("id: int64, country: string"), UpdateKey: []string{"id"}},
	"clicks":    {Columns: schema("visitor: int64, seen: timestamp"), Hidden: op.MetadataSchema, EventColumn: "seen"},
	"Sales":     {Columns: schema("Country: string, Quantity: int64")},
	"user":      {Columns: schema("id: int64")},
	"carts":     {Columns: schema("user: int64, tags: list<string>, items: list<struct<sku: string, Count: int64>>")},
}

func bound(t *testing.T, text string) *Query {
	t.Helper()
	query, err := Bind(text, shop)
	require.NoError(t, err, text)
	return query
}

func names(query *Query) []string {
	return rel.Map(query.Outputs, func(o rel.Item) string { return o.Name })
}

// requireRefusal takes a query with a ^ before the place of its mistake.
func requireRefusal(t *testing.T, marked, message string) {
	t.Helper()
	text := strings.Replace(marked, "^", "", 1)
	_, err := Bind(text, shop)
	var refusal *rel.Error
	require.ErrorAs(t, err, &refusal, marked)
	require.Contains(t, refusal.Message, message, marked)
	require.Equal(t, marked, text[:refusal.At]+"^"+text[refusal.At:], refusal.Message)
}
