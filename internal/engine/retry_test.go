package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol/control"
)

func startTicketed(t *testing.T, nodes string) *job {
	j := start(t, planOf(t, "dead_letter", nodes))
	j.env.Tickets = true
	j.crash()
	return j
}

func (j *job) mend(nodes string) { require.NoError(j.t, j.redeploy(planOf(j.t, "dead_letter", nodes))) }

func (j *job) retry(sent []record.Out) (tally control.Tally) {
	var letters []exec.Letter
	for _, r := range sent {
		if letter, whyNot := exec.ReadLetter(record.In{Key: r.Key, Value: r.Value, Headers: r.Headers}); whyNot == "" {
			letters = append(letters, letter)
		} else {
			tally.NoteLeft(whyNot, "")
		}
	}
	taken, err := j.RetrySome(j.t.Context(), letters, &tally)
	require.NoError(j.t, err)
	require.Equal(j.t, len(letters), taken)
	return tally
}

func requireLeft(t *testing.T, tally control.Tally, count int, reason string) {
	t.Helper()
	require.Len(t, tally.Left, 1)
	require.EqualValues(t, count, tally.Left[0].Count)
	require.Contains(t, tally.Left[0].Reason+" "+tally.Left[0].Example, reason)
}

const (
	textSource = "\n  in: {source: {topic: in, columns: {k: string, v: string}, partitioned_by: k}}"
	countAll   = "\n  all: {from: in, aggregate: {by: k, values: {n: count()}}}"
	countGood  = "\n  good: {from: parse, aggregate: {by: k, values: {n: count()}}}"
	readsAll   = "\n  out: {from: in, sink: {topic: out}}"
)

// parsing refuses the rows whose v starts with one of the letters.
func parsing(letters string) string {
	return "\n  parse: {from: in, filter: \"int(v matches '^[" + letters + "]' ? 'x' : '1') == 1\"}"
}

func branches(refused string) string { return textSource + countAll + parsing(refused) + countGood }

func row(v string) string { return `{"k":"a","v":"` + v + `"}` }

func (j *job) requireCount(node string, n int) {
	j.t.Helper()
	require.Equal(j.t, []string{fmt.Sprintf(`{"k":"a","n":%d}`, n)}, j.dump(node), node)
}

func TestARetryCountsOnceAndOnlyBehindItsNode(t *testing.T) {
	j := startTicketed(t, branches("xy"))
	letters := j.send("in", row("1"), row("x"), row("y"), row("x")).commit().records(deadLetters)
	requireLeft(t, j.retry(letters), 3, `still refused at or before node "parse"`)
	require.Empty(t, j.commit().Output, "a letter that is left is not sent again")

	j.mend(branches("y"))
	require.EqualValues(t, 2, j.retry(letters).Sent)
	j.crash()
	require.EqualValues(t, 2, j.retry(slices.Concat(letters, letters)).Sent, "the crash took the first back")
	j.commit()
	j.mend(branches("z"))
	require.Equal(t, control.Tally{Sent: 1, Repeats: 2}, j.retry(letters))
	j.commit()
	j.requireCount("all", 4)
	j.requireCount("good", 4)
	require.Equal(t, [][2]int64{{1, 3}}, j.clock.Letters[0].Retried)
}

func TestARefusalOnTheWayDoesNotMoveALetterUpstream(t *testing.T) {
	j := startTicketed(t, branches("x"))
	letters := j.send("in", row("x")).commit().records(deadLetters)
	j.mend(strings.Replace(textSource, "v: string", "v: int64", 1) + countAll + "\n  parse: {from: in, filter: v > 0}" + countGood)
	requireLeft(t, j.retry(letters), 1, "still refused")
	require.Empty(t, j.commit().Output, "a letter from the source would be counted by both branches")
}

func TestALaterNodeSendsALetterOfItsOwn(t *testing.T) {
	j := startTicketed(t, strings.Replace(textSource, "v: string", "v: int64", 1)+countAll+readsAll)
	first := j.send("in", row("x")).commit().records(deadLetters)
	j.mend(branches("x"))
	require.Equal(t, control.Tally{Sent: 1, SetAside: 1}, j.retry(first))
	second := j.commit().records(deadLetters)
	require.Equal(t, "parse", headersOf(second[0])["varve-node"])
	j.mend(branches("z"))
	require.Equal(t, control.Tally{Sent: 1, Repeats: 1}, j.retry(slices.Concat(first, second)))
	j.commit()
	j.requireCount("all", 1)
	j.requireCount("good", 1)
}

func TestARetryNeverStopsAJobThatFailsOnErrors(t *testing.T) {
	j := startTicketed(t, strings.Replace(textSource, "v: string", "v: int64", 1)+countAll+readsAll)
	letters := j.send("in", row("x")).commit().records(deadLetters)
	require.NoError(t, j.redeploy(planOf(t, "fail", branches("x"))))
	require.EqualValues(t, 1, j.retry(letters).Sent)
	require.Len(t, j.commit().records(deadLetters), 1)
}

func TestARetriedRecordIsAsItWas(t *testing.T) {
	const copied = "\n  out: {from: parse, sink: {topic: out, raw: true}}"
	j := startTicketed(t, textSource+parsing("x")+copied)
	j.env.Limits[deadLetters] = record.Limits{MaxBytes: 2000, NeedsKey: true}
	own := []record.Header{{Key: "varve-topic", Value: []byte("another")}, {Key: "varve-payload", Value: []byte("row")}}
	require.NoError(t, j.process("in", record.In{Value: []byte(row("x")), Headers: own, TimestampMs: 1234}))
	letters := j.commit().records(deadLetters)
	j.mend(textSource + parsing("z") + copied)
	j.retry(letters)
	require.Equal(t, []record.Out{{Topic: "out", Partition: 3, Value: []byte(row("x")), Headers: own, TimestampMs: 1234}}, j.commit().Output)
}

func TestLettersThatCannotBeRetriedExactlyAreLeft(t *testing.T) {
	const twoWays = "\n  copy: {from: in, select: [k, v]}\n  both: {from: [in, copy], merge: {}}"
	behind := func(node, refused string) string {
		return strings.Replace(parsing(refused), "from: in", "from: "+node, 1)
	}
	const table = "\n  events: {source: {topic: events, columns: {k: string}, partitioned_by: k}}" +
		"\n  joined: {from: [events, parse], join: {by: k, as_of: true, copartitioned: true}}"
	const unique = "\n  unique: {from: in, dedupe: {by: k, within: 1h}}"
	for name, c := range map[string]struct{ before, after, value, reason string }{
		"gone":         {textSource + parsing("x") + countGood, textSource + strings.Replace(countGood, "parse", "in", 1), "x", `no longer has node "parse"`},
		"moved behind": {branches("x"), strings.Replace(branches("z"), "all: {from: in", "all: {from: parse", 1), "x", `"all" has since moved behind`},
		"truncated":    {branches("x"), branches("z"), strings.Repeat("x", 3000), "cut short"},
		"two ways now": {branches("x"), textSource + countAll + twoWays + behind("both", "z") + countGood, "x", "several ways"},
		"two ways then": {
			textSource + twoWays + behind("both", "x") + countGood, branches("z"), "x", "no single way",
		},
		"state on the way": {textSource + parsing("x") + countGood, textSource + unique + behind("unique", "z") + countGood, "x", `only through node "unique"`},
		"a table":          {branches("x"), branches("z") + table, "x", "update of a table"},
		"a row": {
			textSource + "\n  last: {from: in, aggregate: {by: k, values: {v: max(v)}}}" + behind("last", "x") + "\n  out: {from: parse, sink: {topic: out}}",
			"", "x", "part of a row",
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := startTicketed(t, c.before)
			letters := j.send("in", row(c.value)).commit().records(deadLetters)
			require.NotEmpty(t, letters)
			if c.after != "" {
				j.mend(c.after)
			}
			requireLeft(t, j.retry(letters), len(letters), c.reason)
			require.Zero(t, j.ChangedRows())
			require.Empty(t, j.commit().Output)
		})
	}
}

func TestLateRowsAreRetriedOnlyIntoOpenWindows(t *testing.T) {
	windowed := func(settings, window string) string {
		return "\n  in: {source: {topic: in, columns: {k: string, t: timestamp(s), v: string}, partitioned_by: k, event_time: {column: t, " + settings + "}}}" +
			"\n  counts: {from: in, aggregate: {by: k, values: {n: 'sum(int(v))'}, window: " + window + "}}" +
			"\n  brief: {from: counts, select: [n]}\n  out: {from: brief, sink: {topic: out}}"
	}
	send := func(j *job, v string, seconds ...int) committed {
		for _, at := range seconds {
			require.NoError(t, j.process("in", record.In{Value: fmt.Appendf(nil, `{"k":"a","t":%d,"v":%q}`, at, v), TimestampMs: 150_000}))
		}
		return j.commit()
	}

	j := startTicketed(t, windowed("lateness: 0s, max_ahead: 1m", "{tumble: 10s}"))
	late := send(j, "1", 101, 115, 102, 215).records(lateRows)
	require.Len(t, late, 2)
	j.mend(windowed("lateness: 1m, max_ahead: 1h", "{tumble: 10s}"))
	tally := j.retry(late)
	require.EqualValues(t, 1, tally.Sent, "the one that was too far ahead")
	requireLeft(t, tally, 1, "its window has closed")
	require.Empty(t, j.commit().Output, "a retry moves no watermark")
	require.Equal(t, []string{`- {"n":1}`, `- {"n":2}`}, send(j, "1", 216, 300, 301).lines("out"))

	const hopping = "{size: 20s, every: 10s}"
	j = startTicketed(t, windowed("lateness: 0s", hopping))
	letters := send(j, "x", 105, 112).records(deadLetters)
	j.mend(strings.Replace(windowed("lateness: 1m", hopping), "int(v)", "len(v)", 1))
	tally = j.retry(letters)
	require.EqualValues(t, 1, tally.Sent)
	requireLeft(t, tally, 1, "its window has closed")
}

// Whatever is deployed, retried, lost in a crash or restored, a last retry leaves each record counted once.
func TestRetriesAmongCrashesAndRestores(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		j := startTicketed(t, branches("xy"))
		var input []string
		var letters []record.Out
		var epochs []job
		commit := func() {
			letters = append(letters, j.send("in", input[j.offsets["in"]:]...).commit().records(deadLetters)...)
			saved := *j
			saved.offsets, saved.stored = maps.Clone(j.offsets), maps.Clone(j.stored)
			for node, data := range saved.stored {
				saved.stored[node] = slices.Clip(data)
			}
			epochs = append(epochs, saved)
		}
		commit()
		for range 30 {
			switch random.IntN(6) {
			case 0, 1:
				for range 1 + random.IntN(150) {
					input = append(input, row([]string{"1", "x", "y"}[random.IntN(3)]))
				}
				commit()
			case 2:
				j.mend(branches([]string{"x", "y", "xy", "z"}[random.IntN(4)]))
			case 3:
				j.retry(letters)
				commit()
			case 4:
				j.retry(letters[:random.IntN(len(letters)+1)])
				j.crash()
			case 5:
				epoch := epochs[random.IntN(len(epochs))]
				j.offsets, j.stored, j.clock = maps.Clone(epoch.offsets), maps.Clone(epoch.stored), epoch.clock
				j.crash()
				j.EndSeries()
				commit()
			}
			for _, series := range j.clock.Letters {
				require.LessOrEqual(t, len(series.Retried), 65, "seed %d", seed)
			}
		}
		j.mend(branches("z"))
		j.retry(letters)
		commit()
		j.requireCount("all", len(input))
		j.requireCount("good", len(input))
	}
}

func TestAJobWithoutLettersStoresNothingForRetries(t *testing.T) {
	require.Nil(t, startTicketed(t, branches("x")).send("in", row("1")).commit().Clock.Letters)
}

func TestARetryQuotesNoPrivateRow(t *testing.T) {
	for _, isPrivate := range []bool{false, true} {
		j := startTicketed(t, fmt.Sprintf("\n  in: {private: %t, source: {topic: in, columns: {k: string, v: int64}}}", isPrivate)+readsAll)
		j.env.Secrecy = j.plan.Secrecy(false)
		j.crash()
		tally := j.retry(j.send("in", row("secret")).commit().records(deadLetters))
		requireLeft(t, tally, 1, "offset 0")
		require.Equal(t, !isPrivate, strings.Contains(tally.Left[0].Example, "secret"), tally.Left[0].Example)
	}
}
