//go:build peers

package sqltest

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/pytest"
)

//go:embed testdata/tpch.py
var tpchScript string

func TestTPCHEqualsDuckDBAfterTheLoadAndAfterChanges(t *testing.T) {
	var made struct {
		Tables []struct {
			Name, Columns string
			Key           []string
		}
		Queries []string
		Rounds  []struct {
			Changes [][3]string
			Answers [][]string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(pytest.Run(t, tpchScript)), &made))
	require.Len(t, made.Queries, 22)
	var tables []table
	for _, each := range made.Tables {
		tables = append(tables, table{name: each.Name, columns: each.Columns, key: each.Key})
	}
	rounds := make([][]change, len(made.Rounds))
	for i, round := range made.Rounds {
		for _, c := range round.Changes {
			rounds[i] = append(rounds[i], change{c[0], []byte(c[1]), nil})
			if c[2] != "" {
				rounds[i][len(rounds[i])-1].row = []byte(c[2])
			}
		}
	}
	for q, query := range made.Queries {
		t.Run(fmt.Sprint("Q", q+1), func(t *testing.T) {
			changed := made.Rounds[1].Answers[q]
			require.NotEmpty(t, changed)
			require.NotContains(t, changed, "[null]")
			require.NotEqual(t, made.Rounds[0].Answers[q], changed, "the changes do not show")
			compiled, err := compile(tables, query)
			require.NoError(t, err)
			require.NoError(t, runJob(t.Context(), compiled, setting{partitions: 2, seed: uint64(q)}, func(j *job) error {
				for i, round := range made.Rounds {
					want := make([]row, len(round.Answers[q]))
					for at, text := range round.Answers[q] {
						require.NoError(t, decode([]byte(text), &want[at]))
					}
					j.send(rounds[i])
					if err := cmp.Or(j.stumble(4), j.settle(), j.cut(false), j.check(want)); err != nil {
						return fmt.Errorf("in round %d: %w", i, err)
					}
				}
				return nil
			}))
		})
	}
}
