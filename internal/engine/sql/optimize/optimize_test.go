package optimize_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/bind"
	"github.com/varve-stream/varve/internal/engine/sql/decorrelate"
	"github.com/varve-stream/varve/internal/engine/sql/optimize"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var update = flag.Bool("update", false, "write the plans in testdata again")

// spell numbers the digests in a plan's names, which are the binder's business.
func spell(plan *rel.Node) string {
	var digests []string
	return regexp.MustCompile(`#[0-9a-f]{6,}`).ReplaceAllStringFunc(plan.String(), func(digest string) string {
		if !slices.Contains(digests, digest) {
			digests = append(digests, digest)
		}
		return fmt.Sprint("#", slices.Index(digests, digest)+1)
	})
}

type catalog map[string]op.Edge

func (c catalog) Names() []string { return slices.Sorted(maps.Keys(c)) }

func (c catalog) Table(name string) (op.Edge, bool) {
	edge, ok := c[name]
	return edge, ok
}

func columns(t *testing.T, spelt string) (schema columnar.Schema) {
	for column := range strings.SplitSeq(spelt, ", ") {
		name, kind, _ := strings.Cut(column, " ")
		parsed, err := columnar.ParseType(kind)
		require.NoError(t, err)
		schema = append(schema, columnar.Field{Name: name, Type: parsed})
	}
	return schema
}

func bound(t *testing.T, query string) *rel.Node {
	table := func(spelt string, key ...string) op.Edge { return op.Edge{Columns: columns(t, spelt)}.AsChanges(key) }
	q, err := bind.Bind(query, catalog{
		"customers": table("id int64, name string, country string", "id"),
		"products":  table("id int64, kind string, weight float64, tags list<string>", "id"),
		"orders":    table("id int64, customer int64, product int64, n int64, status string", "id"),
		"stock":     table("product int64, shop int64, n int64", "product", "shop"),
		"shops":     table("id int32, town string", "id"),
		"clicks":    {Columns: columns(t, "visitor int64, action string, seen timestamp"), Hidden: op.TimeSchema, EventColumn: "seen"},
	})
	require.NoError(t, err, query)
	return q.Plan
}

func planned(t *testing.T, query string) *rel.Node {
	root, err := decorrelate.Remove(bound(t, query))
	require.NoError(t, err)
	plan := optimize.Plan(root)
	require.Equal(t, root.Columns, plan.Columns)
	require.Empty(t, plan.Outer)
	return plan
}

// Each case in testdata is a comment, a query that ends with a semicolon, and its plan.
func TestPlans(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			var cases []string
			for each := range strings.SplitSeq(string(text), "\n\n") {
				query, _, _ := strings.Cut(each, ";")
				cases = append(cases, query+";\n"+spell(planned(t, query)))
			}
			if *update {
				text = []byte(strings.Join(cases, "\n"))
				require.NoError(t, os.WriteFile(file, text, 0o644))
			}
			require.Equal(t, string(text), strings.Join(cases, "\n"))
		})
	}
}

func TestPushLeavesSubqueriesAndOuterColumnsAboveTheJoins(t *testing.T) {
	root := optimize.Prune(optimize.Push(bound(t, `
		SELECT c.name FROM customers c, products p, orders o WHERE o.customer = c.id AND o.product = p.id AND
		EXISTS (SELECT FROM stock a, stock b WHERE a.product = p.id AND b.product = p.id AND a.shop = 1) AND c.country = 'NZ'`)))
	filter := root.Inputs[0]
	require.Equal(t, `inner join on (o.product = p.id)
  project c.name, o.product
    inner join on (o.customer = c.id)
      project c.id, c.name
        filter (c.country = 'NZ')
          scan customers: c.id, c.name, c.country
      scan orders: o.customer, o.product
  scan products: p.id
`, filter.Inputs[0].String())
	require.Equal(t, `project
  filter (a.product = p.id), (b.product = p.id)
    inner join on (a.product = b.product)
      project a.product
        filter (a.shop = 1)
          scan stock: a.product, a.shop
      scan stock: b.product
`, strings.ReplaceAll(spell(filter.Exprs()[0].Query), "#1.", ""))
}

func TestNestingDoesNotMultiplyAPlan(t *testing.T) {
	for name, step := range map[string]string{
		"projections": "SELECT id, greatest(n, n, id) AS n FROM w%d WHERE n > 0",
		"outer joins": "SELECT a.id, coalesce(a.n, a.n, o.n) AS n FROM w%d a LEFT JOIN orders o ON o.id = a.n WHERE a.n > 0",
	} {
		const depth = 40
		query := "WITH w0 AS (SELECT customer AS id, max(n) AS n FROM orders GROUP BY 1)"
		for i := range depth {
			query += fmt.Sprintf(", w%d AS (%s)", i+1, fmt.Sprintf(step, i))
		}
		plan := optimize.Plan(bound(t, fmt.Sprintf("%s SELECT n FROM w%d", query, depth)))
		require.Less(t, len(plan.String()), 3000*depth, name)
	}
}

func TestNestedSharedPartsAreWalkedOnce(t *testing.T) {
	const depth = 60
	root := bound(t, "SELECT DISTINCT n FROM orders")
	for i := range depth {
		shared := root.Then(rel.Shared{})
		n := rel.Ref(shared.Columns[0])
		root = shared.Where(rel.Test(rel.Less, n, rel.Int(int64(i)))).Then(rel.Union{}, shared.Where(rel.Test(rel.IsNull, n)))
	}
	require.Equal(t, 2*depth, strings.Count(optimize.Plan(root).String(), "shared"))
}

func TestMoreTablesThanAreOrderedTogetherStillJoinOnKeys(t *testing.T) {
	from, where := []string{"orders o0"}, []string{}
	for i := 1; i < 70; i++ {
		from, where = append(from, fmt.Sprint("orders o", i)), append(where, fmt.Sprintf("o%d.id = o%d.n", i, i-1))
	}
	plan := planned(t, "SELECT o69.n FROM "+strings.Join(from, ", ")+" WHERE "+strings.Join(where, " AND "))
	require.Equal(t, 69, strings.Count(plan.String(), "inner join on "))
}
