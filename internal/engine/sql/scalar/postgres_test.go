//go:build peers

package scalar_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
	"github.com/varve-stream/varve/internal/testrig/postgres"
)

var postgresTypes = strings.NewReplacer("list<string>", "text[]", "list<int64>", "bigint[]", "int32", "integer", "uint64", "numeric(20,0)", "int64", "bigint",
	"float64", "float8", "string", "text", "bytes", "bytea", "timestamp", "timestamptz")

var shortNames = strings.NewReplacer("double precision", "float8", "timestamp with time zone", "timestamptz", "timestamp without time zone", "timestamp",
	"character varying", "text", "smallint", "integer")

var asOutput = strings.NewReplacer("interval", "text", "jsonb", "text", "json", "text")

type oracle struct {
	t    *testing.T
	conn *pgconn.PgConn
}

// startOracle gives each kind of operand a table, whose rows are in the order of [everyRow].
func startOracle(t *testing.T) oracle {
	server, err := postgres.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := pgconn.Connect(t.Context(), server.URL+"&timezone=UTC&jit=off&synchronous_commit=off")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	o := oracle{t, conn}
	for kind, operand := range operands {
		values := rel.Map(operand.values, func(value string) string { return "$v$" + value + "$v$" })
		o.ask(fmt.Sprintf("CREATE TABLE %s AS SELECT value::%s, place FROM unnest(ARRAY[%s, NULL]) WITH ORDINALITY u(value, place); ANALYZE %[1]s",
			"of_"+kind, postgresTypes.Replace(operand.typ), strings.Join(values, ", ")))
	}
	return o
}

func (o oracle) ask(statements string) (answers []string) {
	results, err := o.conn.Exec(o.t.Context(), statements).ReadAll()
	if !assert.NoError(o.t, err, statements) {
		return nil
	}
	for _, row := range results[len(results)-1].Rows {
		if answers = append(answers, null); row[0] != nil {
			answers[len(answers)-1] = string(row[0])
		}
	}
	return answers
}

// changesCase finds what follows Unicode. The rest is as in the C locale.
var changesCase = regexp.MustCompile(`lower|upper|initcap|ILIKE|~\*`)

// answers evaluates for each row alone, so that one can fail.
func (o oracle) answers(source string, columns rel.Columns) (answers []string, typeName string) {
	params, args, from, order := []string{}, []string{}, []string{"(SELECT) one"}, []string{"1 + 0"}
	for _, c := range columns {
		name := bare(c.Name)
		arg := name + ".value"
		if c.Type.Kind == columnar.String && changesCase.MatchString(source) {
			arg += ` COLLATE "C.utf8"`
		}
		params, args = append(params, name+" "+postgresTypes.Replace(c.Type.String())), append(args, arg)
		from, order = append(from, "of_"+kindOf(name)+" "+name), append(order, name+".place")
	}
	join := func(parts []string) string { return strings.Join(parts, ", ") }
	answers = o.ask(fmt.Sprintf(`DROP FUNCTION IF EXISTS answer;
		CREATE FUNCTION answer(%s) RETURNS text LANGUAGE plpgsql AS $f$ BEGIN RETURN (%s)::text; EXCEPTION WHEN OTHERS THEN RETURN 'FAIL'; END $f$;
		SELECT answer(%s) FROM %s ORDER BY %s`, join(params), source, join(args), join(from), join(order)))
	nulls := rel.Map(params, func(param string) string {
		name, typ, _ := strings.Cut(param, " ")
		return "NULL::" + typ + " AS " + name
	})
	typ := o.ask(fmt.Sprintf("SELECT pg_typeof((SELECT %s FROM (SELECT %s OFFSET 0) t WHERE false))", source, join(nulls)))
	return answers, shortNames.Replace(strings.Join(typ, ""))
}

// agree lets a number have other zeros at its end, and a float that is not PostgreSQL's own arithmetic differ in its last digits.
func agree(t rel.Type, ours, theirs string) bool {
	x, isOurs := new(big.Rat).SetString(ours)
	y, isTheirs := new(big.Rat).SetString(theirs)
	switch {
	case !isOurs || !isTheirs || t.Kind != columnar.Decimal && t.Kind != columnar.Float64 && t.Form != rel.Numeric:
		return ours == theirs
	case t.Kind != columnar.Float64:
		return x.Cmp(y) == 0
	}
	a, _ := x.Float64()
	b, _ := y.Float64()
	return math.Abs(a-b) <= 1e-13*math.Abs(b)
}

func (o oracle) check(s sample, e *rel.Expr) {
	columns := rel.Reads(e)
	batch := everyRow(o.t, columns)
	ours := answers(o.t, e, batch)
	theirs, typeName := o.answers(s.source, columns)
	if !assert.Len(o.t, theirs, len(ours), s.source) {
		return
	}
	assert.Equal(o.t, asOutput.Replace(typeName), scalar.TypeName(e.Type), s.source)
	for row := range ours {
		if !agree(e.Type, ours[row], theirs[row]) && (!s.mayFail || ours[row] != failed) && (!s.mayAnswer || theirs[row] != failed) {
			var operands []string
			for i, c := range columns {
				operands = append(operands, spell(batch.Columns[i], row, c.Type))
			}
			o.t.Errorf("%s of %q gives %q, and in PostgreSQL %q", s.source, operands, ours[row], theirs[row])
			return
		}
	}
}

func TestExpressionsAgreeWithPostgreSQL(t *testing.T) {
	o := startOracle(t)
	for _, s := range samples(t) {
		if e, err := typed(s.source); assert.NoError(t, err, s.source) {
			o.check(s, e)
		}
	}
}

var patterns = flag.Int("patterns", 150, "how many random regular expressions to try")

func randomPattern(random *rand.Rand, depth int) (pattern string) {
	pick := func(choices string) string { return split(choices)[random.IntN(len(split(choices)))] }
	for i := range 1 + random.IntN(3) {
		if i > 0 && random.IntN(8) == 0 {
			pattern += "|"
		}
		if depth > 0 && random.IntN(3) == 0 {
			pattern += pick("(|(|(?:") + randomPattern(random, depth-1) + ")" + pick("||||?|*")
		} else {
			pattern += pick("a|b|c|.|[ab]|[^a]") + pick("|||?|*|+|{1,2}")
		}
	}
	return pattern
}

// The two engines choose among matches by different rules, so a pattern is refused wherever that could show.
func TestARegularExpressionIsRefusedOrAgreesWithPostgreSQL(t *testing.T) {
	o, random, accepted := startOracle(t), rand.New(rand.NewPCG(3, 4)), 0
	uses := []string{`regexp_match(word, '%s')`, `regexp_match(word, '%s$')`, `regexp_replace(word, '%s', '<\&>', 'g')`, `regexp_split_to_array(word, '%s')`}
	for i := range *patterns {
		source := fmt.Sprintf(uses[i%len(uses)], randomPattern(random, 2))
		if e, err := typed(source); err == nil {
			accepted++
			o.check(sample{source: source}, e)
		}
	}
	require.Greater(t, accepted, *patterns/2)
}

func TestSortKeysOrderRowsAsPostgreSQLDoes(t *testing.T) {
	o := startOracle(t)
	for _, source := range strings.Fields("i n u d f b s bin dt ts tags ns iv::interval") {
		for way, term := range map[string]rel.Order{"": {}, "DESC": {Descending: true, NullsFirst: true}, "NULLS FIRST": {NullsFirst: true}, "DESC NULLS LAST": {Descending: true}} {
			name, cast, _ := strings.Cut(source, "::")
			term.Expr = mustType(t, name)
			if cast != "" {
				term.Expr, _ = scalar.Cast(term.Expr, cast, nil, 0)
			}
			second := rel.Order{Expr: mustType(t, "k"), Descending: true, NullsFirst: true}
			key := scalar.SortKey([]rel.Order{term, second})
			keys := answers(t, key, everyRow(t, append(rel.Reads(term.Expr), rel.Reads(second.Expr)...)))
			distinct := slices.Compact(slices.Sorted(slices.Values(keys)))
			ranks := rel.Map(keys, func(key string) string { return fmt.Sprint(slices.Index(distinct, key) + 1) })
			require.Equal(t, o.ask(fmt.Sprintf("SELECT dense_rank() OVER (ORDER BY %s %s, k.value DESC) FROM of_%s a, of_k k ORDER BY a.place, k.place",
				strings.Replace(source, name, "a.value", 1), way, name)), ranks, "%s %s", source, way)
		}
	}
}
