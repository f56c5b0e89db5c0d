package decorrelate

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/bind"
	"github.com/varve-stream/varve/internal/engine/sql/optimize"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

type tables map[string]op.Edge

func (t tables) Names() []string { return slices.Collect(maps.Keys(t)) }

func (t tables) Table(name string) (op.Edge, bool) {
	edge, ok := t[name]
	return edge, ok
}

// bound binds a query over the tables a, b and c, and the stream e.
func bound(t *testing.T, text string) *rel.Node {
	t.Helper()
	columns, err := columnar.ParseSchema("id: int64, k: int64, n: int64, ts: timestamp")
	require.NoError(t, err)
	table := op.Edge{Columns: columns, UpdateKey: []string{"id"}}
	query, err := bind.Bind(text, tables{"a": table, "b": table, "c": table, "e": {Columns: columns, EventColumn: "ts"}})
	require.NoError(t, err, text)
	return query.Plan
}

var subqueryLabel = regexp.MustCompile(`#[0-9a-f]{6}`)

// removed checks what Remove promises, and spells its plan without the columns that nothing reads.
func removed(t *testing.T, before *rel.Node) string {
	t.Helper()
	after, err := Remove(before)
	require.NoError(t, err)
	require.Equal(t, before.Columns, after.Columns)
	after.Rewrite(func(n *rel.Node) *rel.Node {
		require.Empty(t, n.Outer, n)
		require.Empty(t, subqueries(n.Exprs()...), n)
		require.Len(t, n.Columns.Sorted(), len(n.Columns), "a name is there twice in %s", n)
		switch op := n.Op.(type) {
		case rel.Join:
			require.True(t, op.Type == rel.Inner || op.Type <= rel.Full && all(op.On, isKeyOf(n)), n)
		case rel.Aggregate:
			require.False(t, slices.ContainsFunc(op.Measures, needsDistinctInput), n)
		}
		return n
	})
	return subqueryLabel.ReplaceAllString(optimize.Prune(after).String(), "q")
}

// The names in these plans are stored format.
func TestPlans(t *testing.T) {
	text, err := os.ReadFile("testdata/plans.txt")
	require.NoError(t, err)
	for each := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		lines := strings.SplitN(each+"\n", "\n", 3)
		t.Run(strings.TrimPrefix(lines[0], "-- "), func(t *testing.T) {
			require.Equal(t, lines[2], removed(t, optimize.Push(bound(t, lines[1]))))
		})
	}
}

func TestThePlanIgnoresTheOrderOfItems(t *testing.T) {
	root := bound(t, "SELECT (SELECT count(*) FROM b WHERE b.n < a.n) AS x, k IN (SELECT k FROM c) AS y FROM a")
	items := slices.Clone(root.Op.(rel.Project).Items)
	slices.Reverse(items)
	_, want, _ := strings.Cut(removed(t, root), "\n")
	_, got, _ := strings.Cut(removed(t, root.With(rel.Project{Items: items}, root.Inputs...)), "\n")
	require.Contains(t, want, "left join")
	require.Equal(t, want, got)
}

func TestSemiAndAntiJoinsAreExistsAndItsOpposite(t *testing.T) {
	join := bound(t, "SELECT a.id FROM a JOIN b ON b.k = a.k").Inputs[0]
	as := func(kind rel.JoinType) string {
		return removed(t, join.With(rel.Join{Type: kind, On: join.Op.(rel.Join).On}, join.Inputs...))
	}
	require.Regexp(t, `(?s)inner join on \(a.k = b.key\).*aggregate by b.key\n`, as(rel.Semi))
	require.Regexp(t, `(?s)filter \(b.key is null\)\s+left join on \(a.k = b.key\).*aggregate by b.key\n`, as(rel.Anti))
}

func TestRefusals(t *testing.T) {
	doubling, operand := "SELECT n FROM b WHERE k = a.k", "n > 0"
	for i := range 9 {
		doubling = fmt.Sprintf("SELECT n FROM b b%d WHERE k = a.k AND n NOT IN (%s)", i, doubling)
	}
	for range 16 {
		operand = fmt.Sprintf("(%s) > ALL (SELECT n > 0 FROM b)", operand)
	}
	for text, message := range map[string]string{
		"SELECT a.id FROM a WHERE n NOT IN (" + doubling + ")":                                    "more than 200 joins",
		"SELECT " + operand + " AS x FROM a":                                                      "nests too many subqueries",
		"SELECT e.id FROM e LEFT JOIN lookup(b) b ON b.id = e.k AND b.n IN (SELECT n FROM c)":     "cannot be lateral or have a subquery",
		"SELECT id FROM a WHERE EXISTS (SELECT FROM e LEFT JOIN lookup(b) b ON b.id = e.k + a.k)": "cannot read the query around it",
		"SELECT k, sum(DISTINCT n) FROM session(e, INTERVAL '1 hour') GROUP BY k, window_start":   "only count, min and max can have DISTINCT",
	} {
		_, err := Remove(bound(t, text))
		var refusal *rel.Error
		require.ErrorAs(t, err, &refusal, text)
		require.Contains(t, refusal.Message, message)
		require.Less(t, refusal.At, len(text))
	}
}
