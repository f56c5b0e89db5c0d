package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/big"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/zeebo/xxh3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
)

// digest stands for a set of rows, whatever their order and that of their fields.
type digest struct {
	rows int
	sum  uint64
}

func (d *digest) add(row uint64) { d.rows, d.sum = d.rows+1, d.sum+row }

// expectation is the rows that a query must give.
type expectation struct {
	digest
	query  string
	events iter.Seq[event]
}

func expect(query string, events iter.Seq[event]) expectation {
	want := expectation{query: query, events: events}
	want.each(func(row []byte) { want.add(hashRow(row)) })
	return want
}

func (want expectation) each(do func(row []byte)) {
	var row []byte
	queries[want.query](want.events, func(format string, args ...any) {
		row = fmt.Appendf(row[:0], format, args...)
		do(row)
	})
}

// check compares a job's committed output with what is expected, and counts its records.
func (h *harness) check(ctx context.Context, job string, want expectation) (records int, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	ends, err := h.awaitStable(ctx, job+"-out")
	if err != nil {
		return 0, err
	}
	cluster, err := kafka.Connect(ctx, []string{h.brokers}, "", nil, zap.NewNop())
	if err != nil {
		return 0, err
	}
	defer cluster.Close()
	var (
		reading errgroup.Group
		mu      sync.Mutex
		rows    []uint64
	)
	ends.Each(func(end kadm.ListedOffset) {
		reading.Go(func() error {
			some, count, err := readRows(ctx, cluster, end, want)
			mu.Lock()
			defer mu.Unlock()
			rows, records = append(rows, some...), records+count
			return err
		})
	})
	err = reading.Wait()
	var got digest
	for _, row := range rows {
		got.add(row)
	}
	if err != nil || got == want.digest {
		return records, err
	}
	slices.Sort(rows)
	missing, example := 0, ""
	want.each(func(row []byte) {
		if _, found := slices.BinarySearch(rows, hashRow(row)); !found {
			missing, example = missing+1, ", such as "+string(row)
		}
	})
	return records, fmt.Errorf("the output is wrong: it has %d rows where %d are expected, and lacks %d%s", got.rows, want.rows, missing, example)
}

// readRows gives the hashes of a partition's rows. A key that is in two partitions gives two rows, and so wrong output.
func readRows(ctx context.Context, cluster *kafka.Cluster, end kadm.ListedOffset, want expectation) (rows []uint64, records int, err error) {
	last, everyRecord := make(map[uint64]uint64, want.rows/rig.Partitions), appends(want.query)
	err = cluster.ReadBetween(ctx, nil, barrier.Offsets{end.Topic: {end.Partition: end.Offset}}, func(_ barrier.Partition, some []record.In) error {
		for _, r := range some {
			switch records++; {
			case everyRecord || r.Key == nil:
				rows = append(rows, hashRow(r.Value))
			case r.Value == nil:
				delete(last, xxh3.Hash(r.Key))
			default:
				last[xxh3.Hash(r.Key)] = hashRow(r.Value)
			}
		}
		return nil
	})
	return slices.AppendSeq(rows, maps.Values(last)), records, err
}

// awaitStable waits for the markers of the last transaction, which Kafka writes after it has answered.
func (h *harness) awaitStable(ctx context.Context, topic string) (ends kadm.ListedOffsets, err error) {
	admin := kadm.NewClient(h.client)
	err = await(ctx, func() (settled bool, err error) {
		ends, err = admin.ListEndOffsets(ctx, topic)
		stable, stableErr := admin.ListCommittedOffsets(ctx, topic)
		settled = ends.Error() == nil
		ends.Each(func(end kadm.ListedOffset) { settled = settled && stable[topic][end.Partition].Offset >= end.Offset })
		return settled, errors.Join(err, stableErr)
	})
	return ends, err
}

func await(ctx context.Context, condition func() (bool, error)) error {
	for {
		if met, err := condition(); met || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// hashRow takes a flat JSON object whose strings hold no comma, as all of ours are. A real
// parser would take longer over the output than the engines take over the input.
func hashRow(row []byte) uint64 {
	var sum uint64
	for field := range bytes.SplitSeq(bytes.Trim(row, "{} \n"), []byte(",")) {
		if field = bytes.TrimSpace(field); !bytes.HasSuffix(field, []byte(`"`)) {
			field = withPlainNumber(field)
		}
		sum += xxh3.Hash(field)
	}
	return xxh3.HashSeed(nil, sum)
}

// withPlainNumber spells a field's 1.50 and 15E-1 alike.
func withPlainNumber(field []byte) []byte {
	value := bytes.IndexByte(field, ':') + 1
	if bytes.IndexByte(field[value:], 'E') >= 0 {
		if exact, ok := new(big.Rat).SetString(string(field[value:])); ok {
			field = append(field[:value:value], exact.FloatString(20)...)
		}
	}
	if bytes.IndexByte(field[value:], '.') < 0 {
		return field
	}
	return bytes.TrimSuffix(bytes.TrimRight(field, "0"), []byte("."))
}
