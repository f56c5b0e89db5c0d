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
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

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
	var rows []uint64
	last, everyRecord := map[uint64]uint64{}, appends(want.query)
	if err = h.awaitStable(ctx, job+"-out"); err != nil {
		return 0, err
	}
	err = kafka.ReadAll(ctx, []string{h.brokers}, []string{job + "-out"}, func(r *kgo.Record) error {
		switch records++; {
		case everyRecord || r.Key == nil:
			rows = append(rows, hashRow(r.Value))
		case r.Value == nil:
			delete(last, xxh3.Hash(r.Key))
		default:
			last[xxh3.Hash(r.Key)] = hashRow(r.Value)
		}
		return nil
	})
	rows = slices.AppendSeq(rows, maps.Values(last))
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

// awaitStable waits for the markers of the last transaction, which Kafka writes after it has answered.
func (h *harness) awaitStable(ctx context.Context, topic string) error {
	admin := kadm.NewClient(h.client)
	return await(ctx, func() (bool, error) {
		ends, err := admin.ListEndOffsets(ctx, topic)
		stable, stableErr := admin.ListCommittedOffsets(ctx, topic)
		settled := true
		ends.Each(func(end kadm.ListedOffset) { settled = settled && stable[topic][end.Partition].Offset >= end.Offset })
		return settled, errors.Join(err, stableErr)
	})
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
		name, value, _ := bytes.Cut(field, []byte(":"))
		if value = bytes.TrimSpace(value); !bytes.HasPrefix(value, []byte(`"`)) && bytes.ContainsAny(value, ".E") {
			value = plainNumber(value)
		}
		sum += xxh3.HashSeed(value, xxh3.Hash(bytes.TrimSpace(name)))
	}
	return xxh3.HashSeed(nil, sum)
}

// plainNumber spells 1.50 and 15E-1 alike.
func plainNumber(text []byte) []byte {
	if bytes.ContainsRune(text, 'E') {
		exact, ok := new(big.Rat).SetString(string(text))
		if !ok {
			return text
		}
		text = []byte(exact.FloatString(20))
	}
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}
