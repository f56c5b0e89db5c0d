package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exec"
)

// priced joins orders in topic a to the prices in topic b.
func priced(t *testing.T, eventTime string) *timedJob {
	return startTimed(t, planOf(t, "dead_letter", timedSource("a", "", "")+`
  b: {source: {topic: b, columns: {k: string, price: int64, since: timestamp(s)}, event_time: {`+eventTime+`}}}
  priced: {from: [a, b], join: {by: k, as_of: true, type: left}}
  shown: {from: priced, select: [price]}
  out: {from: shown, sink: {topic: out}}`))
}

const bySince = "column: since"

func price(cents, since, recorded int64) record.In {
	return record.In{Key: []byte("P7"), Value: fmt.Appendf(nil, `{"k":"P7","price":%d,"since":%d}`, cents, since), TimestampMs: 1000 * recorded}
}

func withdrawal(key string, recorded int64) record.In {
	return record.In{Key: []byte(key), TimestampMs: 1000 * recorded}
}

func (j *timedJob) list(records ...record.In) *timedJob {
	require.NoError(j.t, j.process("b", records...))
	return j
}

func prices(c committed) string {
	return strings.NewReplacer(`- {"price":`, "", "}", "").Replace(strings.Join(c.lines("out"), " "))
}

func (j *timedJob) drained() committed { return j.settleFor(exec.Sealing{Epoch: 1, Drain: true}) }

func TestATableThatSeldomChangesHoldsNoRowBackAndIsNeverLate(t *testing.T) {
	for _, eventTime := range []string{bySince, bySince + ", idle_after: 5s", bySince + ", lateness: 0s"} {
		j := priced(t, eventTime).list(price(1, 0, 1))
		require.Equal(t, "1", prices(j.at("a", "P7", 1000, 1011).pass(25)))
		j.list(price(2, 500, 1020)).settle()
		c := j.at("a", "P7", 1022, 1030, 1035).pass(25)
		require.Equal(t, "2 2", prices(c), eventTime)
		require.Zero(t, c.Counts.Late+c.Counts.Bad)
		require.Len(t, j.dump("priced"), 3, "two orders wait, beside one version")
	}
}

func TestAPurgeOrBackfillOfATableHoldsNoRowBack(t *testing.T) {
	for _, r := range []record.In{withdrawal("other", 1000), price(1, 5, 1000)} {
		j := priced(t, bySince).list(price(1, 900, 900))
		var joined int
		for second := range 40 {
			joined += len(j.list(r).at("a", "P7", 1000+second).pass(1).lines("out"))
		}
		require.GreaterOrEqual(t, joined, 25)
	}
}

func TestAStreamThatIsAwayDoesNotFollowItsTable(t *testing.T) {
	j := priced(t, bySince).list(price(1, 0, 1)).at("a", "P7", 1, 2)
	for second := range int64(60) {
		j.list(price(2, 3+second, 3+second)).pass(1)
	}
	require.Equal(t, "1 1 2", prices(j.at("a", "P7", 3).drained()))
}

func TestAPartitionsOwnOrderHoldsInATable(t *testing.T) {
	for want, records := range map[string][]record.In{
		"1 2 2 2":       {price(1, 0, 1), withdrawal("P7", 130), price(2, 101, 130)},
		"3 3 3 3":       {price(1, 50, 50), withdrawal("P7", 130), price(3, 40, 130)},
		"1 1 1 null":    {price(1, 0, 1), price(2, 150, 120), withdrawal("P7", 130)},
		"1 null null 4": {price(1, 0, 1), withdrawal("P7", 101), price(4, 125, 125)},
		"5 6 6 6":       {price(6, 101, 101), price(5, 0, 102)},
	} {
		j := priced(t, bySince)
		for _, r := range records {
			j.list(r).settle()
			j.crash()
		}
		require.Equal(t, want, prices(j.at("a", "P7", 100, 110, 120, 200).drained()))
	}
	byRecord := priced(t, "").list(price(1, 0, 105), price(2, 0, 100))
	require.Equal(t, "2", prices(byRecord.at("a", "P7", 200).drained()), "the producer's clock went back")
}

func TestATombstoneDeletesOrIsABadRecord(t *testing.T) {
	for key, deletes := range map[string]bool{
		"P7": true, `"P7"`: true, `{"k":"P7"}`: true, ` {"other": 1, "k": "P7"}`: true,
		`{"sku":"P7"}`: false, `{"schema":{},"payload":{"k":"P7"}}`: false, "\x00\x00\x00\x00\x01\x04P7": false,
	} {
		c := priced(t, bySince).list(price(1, 0, 1), withdrawal(key, 2)).at("a", "P7", 100).drained()
		require.Equal(t, deletes, prices(c) == "null", key)
		require.Equal(t, deletes, c.Counts.Bad == 0, key)
	}

	byID := price(1, 0, 1)
	byID.Key = []byte("17")
	j := priced(t, bySince).list(byID)
	j.settle()
	j.crash()
	require.Contains(t, headersOf(j.list(withdrawal("17", 2)).settle().records(deadLetters)[0])["varve-error"], "are not their rows' (k)")

	quoted := record.In{Key: []byte(`"P7"`), Value: []byte(`{"k":"\"P7\"","price":1,"since":0}`), TimestampMs: 1}
	require.Equal(t, "null", prices(priced(t, bySince).list(quoted, withdrawal(`"P7"`, 2)).at("a", `"P7"`, 100).drained()))
}

func TestATableInNoOrderOfTimeIsReadFirst(t *testing.T) {
	j := priced(t, bySince)
	require.True(t, j.AwaitsTable(0))
	_, err := j.list(price(1, 0, 1)).Observe(t.Context(), j.wall, map[string]eventtime.Backlog{"b": {Unread: true, Readable: true, Loading: true}})
	require.NoError(t, err)
	j.settle()
	require.True(t, j.AwaitsTable(0))
	j.pass(1)
	j.crash()
	require.False(t, j.AwaitsTable(0))
	require.False(t, priced(t, bySince+", lateness: 1s").AwaitsTable(0), "its times say how far it has been read")
}

func TestATombstoneThatMissesSomeOfItsRowsIsABadRecord(t *testing.T) {
	const joined = "\n  priced: {from: [a, b], join: {by: k, as_of: true}}"
	const counted = "\n  counts: {from: b, aggregate: {by: k, values: {n: count()}}}"
	const lookingUp = "\n  c: {source: {topic: c, columns: {k: string}}}\n  more: {from: [b, c], join: {by: k, as_of: true}}\n  too: {from: more, sink: {topic: more}}"
	for name, c := range map[string]struct {
		changes, nodes string
		bad, matches   int
	}{
		"only looked up":   {nodes: joined},
		"also looking up":  {nodes: joined + lookingUp},
		"also counted":     {nodes: joined + counted, bad: 1},
		"meant to count":   {nodes: joined + counted, changes: "changes: none, "},
		"behind an unnest": {nodes: "\n  each: {from: b, unnest: prices}\n  priced: {from: [a, each], join: {by: k, as_of: true}}", bad: 1, matches: 1},
	} {
		j := startTimed(t, planOf(t, "dead_letter", timedSource("a", "", "")+`
  b: {source: {topic: b, `+c.changes+`columns: {k: string, prices: list<int64>}}}`+c.nodes+`
  out: {from: priced, sink: {topic: out}}`))
		listed := record.In{Key: []byte("P7"), Value: []byte(`{"k":"P7","prices":[1]}`), TimestampMs: 1000}
		done := j.list(listed, withdrawal("P7", 2)).at("a", "P7", 100).drained()
		require.EqualValues(t, c.bad, done.Counts.Bad, name)
		require.Len(t, done.lines("out"), c.matches, name)
	}
}
