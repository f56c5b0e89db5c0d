//go:build peers

package sqltest

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	file    = flag.String("file", "testdata/queries.sql", "queries to compare with PostgreSQL, each ending its last line with a semicolon")
	stories = flag.Int("stories", 1, "how many sets of changes to run them over")
	seed    = flag.Uint64("seed", 0, "the seed of the first random query, or of the first set of changes")
	show    = flag.String("show", "", "what else to print of a query: any of plan, nodes, answers and changes")
)

func TestWrittenQueriesAgreeWithPostgreSQL(t *testing.T) {
	text, err := os.ReadFile(*file)
	require.NoError(t, err)
	o, failed := newOracle(t), map[string]bool{}
	for n := range uint64(*stories) {
		s := newStory(o, *seed+n)
		if strings.Contains(*show, "changes") {
			t.Log("\n", s)
		}
		for query := range strings.SplitSeq(string(text)+"\n", ";\n") {
			if query = strings.TrimSpace(query); query == "" || failed[query] {
				continue
			}
			tried := s.try(query, *seed+n)
			if failed[query] = tried.err != nil || tried.noAnswer != nil; failed[query] {
				t.Errorf("with -seed %d:\n%s\n%s", *seed+n, query, tried.describe())
			} else if n == 0 && *show != "" {
				t.Logf("agrees:\n%s\n%s", query, tried.describe())
			}
		}
	}
}

func (t trial) describe() (text string) {
	if t.err != nil {
		text += fmt.Sprintln("Varve:", t.err)
	}
	if t.noAnswer != nil {
		text += fmt.Sprintf("PostgreSQL, in round %d: %v\n", len(t.want), t.noAnswer)
	}
	if t.plan != nil && strings.Contains(*show, "plan") {
		text += planOf(t.plan, t.query)
	}
	if t.plan != nil && strings.Contains(*show, "nodes") {
		text += graphOf(t.plan)
	}
	if strings.Contains(*show, "answers") {
		for round, rows := range t.want {
			text += fmt.Sprintf("PostgreSQL's rows after round %d: %v\n", round, rows)
		}
	}
	return text
}

func TestAnotherQuerysAnswerIsAFault(t *testing.T) {
	s := newStory(newOracle(t), 0)
	for _, query := range []string{
		"SELECT {{}{DISTINCT}} k FROM s1",
		"SELECT count({{*}{DISTINCT k}}) FROM t1",
		"SELECT f {{}{+ 1e-7}} AS f FROM t1",
		"SELECT d {{}{+ 1e-20}} AS d FROM t1",
		"SELECT id{{}{::text}} FROM t1",
		"SELECT id{{}{, k}} FROM t1",
		"SELECT count(*) FROM {{tumble(e1, INTERVAL '1 hour')}{windows_of_e1('2 hours', '2 hours')}} GROUP BY window_start",
	} {
		require.ErrorIs(t, s.try(query, 0).err, errDiffers, query)
	}
}
