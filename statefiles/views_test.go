package statefiles_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/query"
	"github.com/varve-stream/varve/server"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

func (w *world) scan(node query.Node) (lines []string) {
	for page, err := range node.Scan(w.ctx()) {
		require.NoError(w, err)
		for _, row := range page.Rows {
			lines = append(lines, string(row))
		}
	}
	return lines
}

func TestQueriesShowWhatADumpDoesForEveryKindOfState(t *testing.T) {
	w := newWorld(t)
	j := w.job("job", zoo)
	s, err := server.Listen(server.Config{Address: "0"})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(w.ctx())
	result := make(chan error, 1)
	go func() { result <- s.Run(ctx, j.GroupRunner) }()
	defer func() { stop(); require.NoError(t, <-result) }()
	client, err := query.NewClient(query.Config{URLs: []string{s.URL()}})
	require.NoError(t, err)
	defer client.Close()
	catalogs, err := dataflow.PlanOf(j.topology).Catalogs()
	require.NoError(t, err)

	for round := range 3 {
		last := w.send(110)
		kafkatest.Eventually(t, "the input is read", func() bool {
			var read int64
			for _, p := range j.Status(ctx).Partitions {
				read += p.Offsets[w.in]
			}
			return read == int64(w.sent)
		})
		if round > 0 {
			_, err := j.RestoreToTime(ctx, last)
			require.ErrorContains(t, err, "run `cut` first")
		}
		epoch, err := j.Cut(ctx)
		require.NoError(t, err)
		stored := j.latest()
		dumped := j.rows(stored)
		for _, c := range catalogs {
			for _, table := range slices.DeleteFunc(slices.Clone(c.Shown), func(t catalog.TableInfo) bool { return !t.Queryable }) {
				node, want := client.Node(c.Node), dumped[c.Node]
				if c.Labelled {
					node = node.State(table.Name)
					want = slices.DeleteFunc(slices.Clone(want), func(row string) bool { return !strings.HasPrefix(row, `{"__state":"`+table.Name+`"`) })
				}
				require.ElementsMatch(t, want, w.scan(node), "%s %s", c.Node, table.Name)
				require.ElementsMatch(t, want, w.scan(node.AtEpoch(epoch.Epoch)), "%s %s", c.Node, table.Name)
			}
		}

		var windows []string
		require.NoError(t, stored.Get(ctx, "hopping", []any{nil}, collect(&windows)))
		answer, err := client.Node("hopping").Get(ctx, nil)
		require.NoError(t, err)
		require.Len(t, answer.Rows, len(windows))
		require.NotEmpty(t, answer.Offsets)
		require.NotContains(t, answer.Offsets, w.in, "behind a repartition, one source partition's offset says nothing")
		minute := last.Truncate(time.Minute)
		answer, err = client.Node("hopping").Windows(minute.Add(-time.Minute), minute).Get(ctx, nil)
		require.NoError(t, err)
		require.Len(t, answer.Rows, 1)
		require.Contains(t, string(answer.Rows[0]), `"window_start":"`+minute.Add(-time.Minute).Format(time.RFC3339))
	}
	require.NotContains(t, strings.Join(w.scan(client.Node("typed")), ""), "secret")
	_, err = client.Node("typed").State("secret").Get(ctx, 1)
	require.ErrorContains(t, err, "private")
}

func TestAReplayToATimeGivesTheStateThatTheJobHadThen(t *testing.T) {
	w := newWorld(t)
	j, reference := w.job("job", zoo), w.job("reference", zoo)
	w.send(100)
	first := j.catchUp()
	then := w.send(95)
	want := unnumbered(reference.rows(reference.catchUp()))
	w.send(120)
	now := unnumbered(j.rows(j.catchUp()))
	outputs := len(w.published("job", "tumbling"))

	replayed, err := j.SnapshotAt(w.ctx(), then)
	require.NoError(t, err)
	require.Equal(t, first.Epoch(), replayed.Epoch())
	require.Equal(t, want, unnumbered(j.rows(replayed)))
	_, err = j.SnapshotAt(w.ctx(), opening)
	require.ErrorContains(t, err, "no retained epoch is as early")

	// A diff, applied to the earlier rows, gives the later.
	for node, rows := range j.rows(first) {
		require.NoError(t, first.Diff(w.ctx(), replayed, node, func(before, after *columnar.Batch) error {
			var was []string
			if before != nil {
				require.NoError(t, collect(&was)(before))
				at := slices.Index(rows, was[0])
				rows = slices.Delete(rows, at, at+1)
			}
			if after != nil {
				require.NoError(t, collect(&rows)(after))
				require.NotContains(t, was, rows[len(rows)-1])
			}
			return nil
		}))
		require.ElementsMatch(t, j.rows(replayed)[node], rows, node)
	}

	_, err = j.RestoreToTime(w.ctx(), then)
	require.NoError(t, err)
	require.Len(t, w.published("job", "tumbling"), outputs, "the replay sent output")
	_, err = j.Cut(w.ctx())
	require.NoError(t, err)
	require.Equal(t, want, unnumbered(j.rows(j.latest())))
	require.Equal(t, now, unnumbered(j.rows(j.catchUp())))
	require.Len(t, w.published("job", "tumbling"), 2*outputs-len(w.published("reference", "tumbling")))
}

func TestAReplayDoesNotWaitForSilentPartitions(t *testing.T) {
	w := newWorld(t)
	j := w.job("job", func(in topology.Stream) map[string]topology.Stream {
		once := in.Dedupe("once", topology.Dedupe{By: []string{"amount"}})
		return map[string]topology.Stream{"total": once.Aggregate("total", topology.Aggregate{By: []string{"shop"}, Values: []topology.Column{topology.As("n", "count()")}})}
	})
	j.catchUp()
	var at time.Time
	var records []*kgo.Record
	for second := range 100 {
		at = opening.Add(time.Duration(second) * time.Second)
		records = append(records, &kgo.Record{Topic: w.in, Key: []byte("1"), Timestamp: at, Value: fmt.Appendf(nil, `{"id":1,"shop":"a","amount":%d,"at":%q}`, second, at.Format(time.RFC3339))})
	}
	w.kafka.Produce(records...)
	replayed, err := j.SnapshotAt(w.ctx(), at)
	require.NoError(t, err)
	require.Equal(t, []string{`{"shop":"a","n":89}`}, j.rowsOf(replayed, "total"), "all that are more than the lateness before the last")
}

func TestAQuerySeesBroadcastStateOnce(t *testing.T) {
	w := newWorld(t)
	latest := state.Broadcast[int64, int64]("latest")
	j := w.job("job", func(in topology.Stream) map[string]topology.Stream {
		return map[string]topology.Stream{"f": topology.PerKey(topology.Rows[sale](in), "f", topology.Keyed[int64, sale, sale]{
			By: []string{"id"}, State: []state.Descriptor{latest}, OnRow: func(*topology.Key[int64, sale], sale) error { return nil },
			Broadcast: topology.Broadcast[int64, sale, sale]{From: topology.Rows[sale](in.Filter("rules", "true")), OnRow: func(all *topology.AllKeys[int64, sale], s sale) error {
				latest.Edit(all).At(0).Set(s.ID)
				return nil
			}},
		}).Stream}
	})
	w.send(5)
	s := snapshot.Of(j.catchUp())
	tables, err := snapshot.Tables(s.Plan)
	require.NoError(t, err)
	rows := map[string]int{}
	require.NoError(t, s.Scan(w.ctx(), tables, func(name string, some *columnar.Batch) error { rows[name] += some.Rows; return nil }))
	require.Equal(t, 1, rows["f.latest"])
}
