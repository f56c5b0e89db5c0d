package mend

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// rows calls each with the records that a topic should end in, once for each key.
type rows func(ctx context.Context, each func(record.Out) error) error

// eachRow calls each with the records that the state's rows give for the topic.
func (t *topic) eachRow(ctx context.Context, each func(record.Out) error) error {
	if len(t.Holders) == 0 {
		return nil
	}
	resender, err := exec.NewResender(t.Plan, t.limits)
	if err != nil {
		return fatal.Mark(err)
	}
	resend := func(node string, rows *columnar.Batch) error {
		records, err := resender.Resend(ctx, node, rows)
		defer records.Recycle()
		for r := range records.All() {
			if err == nil && r.Topic == t.report.Topic && r.Key != nil && r.Value != nil {
				err = each(r)
			}
		}
		return err
	}
	for partition, count := int32(0), int32(1); partition < count; partition++ {
		stored, err := t.state(ctx, partition)
		if err != nil {
			return err
		}
		count = stored.Header.Partitions
		if err := t.show(ctx, t.Holders, stored, resend); err != nil {
			return err
		}
	}
	return nil
}

// show calls each with the rows that some nodes have in one partition.
func (m Mender) show(ctx context.Context, nodes []string, from *backend.Stored, each func(node string, rows *columnar.Batch) error) error {
	for _, node := range nodes {
		c, err := m.Plan.Catalog(node)
		if err != nil {
			return err
		}
		if err := (&snapshot.Snapshot{Plan: m.Plan}).Each(ctx, c, from, func(e *catalog.Excerpt) error {
			return e.Show(func(_ string, rows *columnar.Batch) error { return each(node, rows) })
		}); err != nil {
			return err
		}
	}
	return nil
}

// Recall has the filters of updates take note of the rows that pass them now.
func (m Mender) Recall(ctx context.Context, flow *exec.Partition, from *backend.Stored) error {
	var nodes []string
	for _, topic := range m.Plan.DescribeSinks() {
		if topic.Keyed && topic.Filtered {
			nodes = op.SortedUnion(nodes, topic.Holders)
		}
	}
	return m.show(ctx, nodes, from, func(node string, rows *columnar.Batch) error { return flow.Recall(ctx, node, rows) })
}

// rowsIn gives each key's last wanted record in a topic, which may be its own as it was at the epoch. It returns nil if they are too many.
func (t *topic) rowsIn(ctx context.Context, from control.Copy, isWanted func(*kgo.Record) bool) (rows, error) {
	read := func(ctx context.Context, each func(*kgo.Record) error) error {
		for _, partition := range slices.Sorted(maps.Keys(from.Ends)) {
			// Retention goes on meanwhile.
			starts, err := t.Cluster.List(ctx, kafka.Partitions{from.Topic: {partition}}, kafka.Start)
			if err != nil {
				return err
			}
			if from.Whole && !kafka.AreZero(starts[from.Topic]) {
				return fatal.Errorf("retention has deleted records of topic %q that the mend needs: make the restore or the cut-over again", from.Topic)
			}
			at := barrier.Partition{Topic: from.Topic, Partition: partition}
			if err := t.Cluster.EachBetween(ctx, at, starts[from.Topic][partition], from.Ends[partition], each); err != nil {
				return err
			}
		}
		return nil
	}
	type place struct {
		partition      int32
		offset, timeMs int64
	}
	placeOf := func(r *kgo.Record) place { return place{r.Partition, r.Offset, r.Timestamp.UnixMilli()} }
	newest, held := map[string]place{}, 0
	if err := read(ctx, func(r *kgo.Record) error {
		if newest == nil || r.Key == nil || !isWanted(r) {
			return nil
		}
		// A key is in several partitions once the topic has grown.
		if before, known := newest[string(r.Key)]; !known {
			held += entryBytes + len(r.Key)
		} else if before.partition != r.Partition && before.timeMs > placeOf(r).timeMs {
			return nil
		}
		newest[string(r.Key)] = placeOf(r)
		if held > maxHeldBytes && len(newest) > 1 {
			newest = nil
		}
		return nil
	}); err != nil || newest == nil {
		return nil, err
	}
	return func(ctx context.Context, each func(record.Out) error) error {
		return read(ctx, func(r *kgo.Record) error {
			if at, known := newest[string(r.Key)]; !known || at != placeOf(r) || r.Value == nil {
				return nil
			}
			return each(t.copyOf(r))
		})
	}, nil
}

// copyOf keeps a record's timestamp, unless the topic would refuse it by now.
func (t *topic) copyOf(r *kgo.Record) record.Out {
	out := record.Out{Topic: t.report.Topic, Partition: record.ByKey, Key: r.Key, Value: r.Value}
	if t.limits[out.Topic].CheckTimestamp(r.Timestamp.UnixMilli(), time.Now(), time.Minute) == nil {
		out.TimestampMs = r.Timestamp.UnixMilli()
	}
	for _, h := range r.Headers {
		if !isMark(h.Key) {
			out.Headers = append(out.Headers, record.Header(h))
		}
	}
	return out
}
