//go:build peers

package sqltest

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	queries = flag.Int("queries", 300, "how many random queries to compare with PostgreSQL")
	faults  = flag.Int("faults", 5, "how many faults to shrink and report before stopping")
)

const queriesPerStory = 50

// TestRandomQueriesAgreeWithPostgreSQL counts only the queries that PostgreSQL answers. Each is repeated by its own seed.
func TestRandomQueriesAgreeWithPostgreSQL(t *testing.T) {
	o := newOracle(t)
	var s *story
	var agreed, withRows, failed int
	refused, unanswered := tally{}, tally{}
	n := *seed
	for ; agreed+refused.total()+failed < *queries && failed < *faults; n++ {
		if s == nil || n%queriesPerStory == 0 {
			s = newStory(o, n/queriesPerStory)
		}
		choices := &choice{}
		query := generate(choices, rand.New(rand.NewPCG(n, 2)))
		tried := s.prepare(query)
		if tried.noAnswer != nil {
			unanswered.add(tried.noAnswer, query)
			require.Less(t, unanswered.total(), 5+*queries/10, "PostgreSQL answers too few:\n%s", unanswered)
			continue
		}
		if !tried.hasRows() && n%5 != 0 { // an empty answer shows little, so most such queries are passed over
			continue
		}
		switch tried = s.attempt(tried, n); {
		case tried.isRefused():
			refused.add(tried.err, query)
		case tried.isFault():
			failed++
			small := generate(shrink(choices, 300, func(fewer *choice) bool {
				smaller := s.try(generate(fewer, nil), n)
				return smaller.noAnswer == nil && smaller.isFault() && errors.Is(smaller.err, errDiffers) == errors.Is(tried.err, errDiffers)
			}), nil)
			t.Errorf("with -seed %d -queries 1, shrunk to:\n%s;\n%s", n, small, cmp.Or(s.try(small, n).describe(), query+"\n"+tried.describe()))
		default:
			if agreed++; tried.hasRows() {
				withRows++
			}
		}
	}
	t.Logf("up to seed %d, %d agreed, of which %d had rows. %d were refused:\n%sPostgreSQL could not answer another %d:\n%s", n-1, agreed, withRows, refused.total(), refused, unanswered.total(), unanswered)
	if *queries >= 100 && !t.Failed() {
		require.GreaterOrEqual(t, agreed, *queries*97/100, "too many were refused")
		require.GreaterOrEqual(t, withRows, agreed*75/100, "too many answers were empty")
	}
}

func TestAReformattedQueryKeepsItsState(t *testing.T) {
	require.NoError(t, checkKeepsState("SELECT id AS a, id AS b FROM t1", "SELECT id AS b, id AS a FROM t1"))
	require.Error(t, checkKeepsState("SELECT count(n) FROM t1", "SELECT count(k) FROM t1"))
	checkReformatted := func(choices *choice) error { return checkKeepsState(generate(choices, nil), reformat(choices)) }
	failed := 0
	for n := *seed; n < *seed+uint64(*queries)/4 && failed < *faults; n++ {
		choices := &choice{}
		if generate(choices, rand.New(rand.NewPCG(n, 3))); checkReformatted(choices) != nil {
			failed++
			small := shrink(choices, 300, func(smaller *choice) bool { return checkReformatted(smaller) != nil })
			t.Errorf("with -seed %d -queries 4, shrunk to:\n%s;\n%v", n, generate(small, nil), checkReformatted(small))
		}
	}
}

// checkKeepsState passes over a query that is refused as it was.
func checkKeepsState(was, is string) error {
	before, err := compile(storyTables, dialects.ReplaceAllString(was, "$1"))
	if err != nil {
		return nil
	}
	after, err := compile(storyTables, dialects.ReplaceAllString(is, "$1"))
	if err != nil {
		return err
	}
	if !slices.Equal(before.Repartitions, after.Repartitions) {
		return fmt.Errorf("the repartitions were %q, and are %q", before.Repartitions, after.Repartitions)
	}
	_, err = after.Claims(before.Shapes())
	return err
}

// tally has queries by the reason that they were not answered.
type tally map[string][]string

var particulars = regexp.MustCompile(`^job\.yaml[:\d]+ (node "result": )?|"[^"]*"|\d+`)

func (t tally) add(reason error, query string) {
	general := particulars.ReplaceAllString(reason.Error(), "")
	t[general] = append(t[general], query)
}

func (t tally) total() (total int) {
	for _, queries := range t {
		total += len(queries)
	}
	return total
}

func (t tally) String() (text string) {
	for _, reason := range slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(len(t[b])-len(t[a]), cmp.Compare(a, b)) }) {
		text += fmt.Sprintf("%6d %s\n         %s\n", len(t[reason]), reason, slices.MinFunc(t[reason], func(a, b string) int { return len(a) - len(b) }))
	}
	return text
}
