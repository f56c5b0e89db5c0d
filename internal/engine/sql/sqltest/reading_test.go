//go:build peers

package sqltest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/once"
)

// readRound is the one after which the tables are read. It has had updates and removals.
const readRound = 2

// eachRandomQuery calls check with a fifth as many as -queries says, and PostgreSQL's answer. Check reports whether it could check one.
func eachRandomQuery(t *testing.T, check func(s *story, query string, want []row) bool) {
	s, checked := newStory(newOracle(t), *seed), 0
	for n := range uint64(*queries / 5) {
		tried := s.prepare(generate(&choice{}, rand.New(rand.NewPCG(*seed+n, 3))))
		if len(tried.want) > readRound && check(s, tried.query, tried.want[readRound]) {
			checked++
		}
	}
	t.Logf("%d were checked", checked)
	require.Greater(t, checked, *queries/10)
}

func TestAQueryThatIsAnsweredOnceAgreesWithPostgreSQL(t *testing.T) {
	schemas := map[string]columnar.Schema{}
	for _, table := range storyTables {
		schemas[table.name] = table.schema()
	}
	eachRandomQuery(t, func(s *story, query string, want []row) bool {
		q, err := once.Compile(query, schemas)
		if err != nil {
			require.Regexp(t, `^line \d+, column \d+: `, err.Error(), query)
			return false
		}
		answer, err := q.Answer(t.Context(), func(feed once.Feed) error {
			for _, name := range q.Tables() {
				rows := columnar.NewBatch(schemas[name])
				for _, text := range s.rowsOf(name) {
					require.NoError(t, jsoncodec.NewDecoder(rows.Schema).Decode(text, rows))
				}
				require.NoError(t, feed(name, rows))
			}
			return nil
		})
		require.NoError(t, err, query)
		require.NoError(t, compare(answer.Schema, rowsIn(t, answer), want), query)
		return true
	})
}

func TestTheResultThatAQueryShowsAgreesWithPostgreSQL(t *testing.T) {
	eachRandomQuery(t, func(s *story, query string, want []row) bool {
		compiled, err := compile(storyTables, query)
		if err != nil || compiled.UsesTime() {
			return false
		}
		if _, err := compiled.Catalog(resultNode); err != nil {
			require.True(t, strings.Contains(err.Error(), "no copy of its result") || strings.Contains(err.Error(), "no node with state"), err)
			return false
		}
		var shown []row
		require.NoError(t, runJob(t.Context(), compiled, setting{partitions: 2, seed: *seed}, func(j *job) error {
			j.send(slices.Concat(s.rounds[:readRound+1]...))
			require.NoError(t, j.settle())
			for _, m := range j.members {
				require.NoError(t, m.Dump(resultNode, func(rows *columnar.Batch) error {
					shown = append(shown, rowsIn(t, rows)...)
					return nil
				}))
			}
			return nil
		}), query)
		require.NoError(t, compare(resultOf(compiled).Columns, shown, want), query)
		return true
	})
}

// rowsOf returns those of a table after readRound.
func (s *story) rowsOf(table string) (rows [][]byte) {
	byKey := map[string][]byte{}
	for _, c := range slices.Concat(s.rounds[:readRound+1]...) {
		switch {
		case c.table != table:
		case c.key == nil:
			rows = append(rows, c.row)
		case c.row == nil:
			delete(byKey, string(c.key))
		default:
			byKey[string(c.key)] = c.row
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		rows = append(rows, byKey[key])
	}
	return rows
}

func rowsIn(t *testing.T, batch *columnar.Batch) (rows []row) {
	encoder := jsoncodec.NewEncoder(batch.Schema)
	for i := range batch.Rows {
		var named map[string]any
		require.NoError(t, decode(encoder.AppendRow(nil, batch.Columns, i), &named))
		var r row
		for _, f := range batch.Schema {
			r = append(r, named[f.Name])
		}
		rows = append(rows, r)
	}
	return rows
}
