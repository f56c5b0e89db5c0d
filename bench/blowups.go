package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// A blowup is a small input that would take GiBs if a node did all its work in one step.
type blowup struct {
	size int
	// unit says what the peak is for.
	unit string
	// job ends in the stream that is written out.
	job   func(b *topology.Builder, topic string) topology.Stream
	input func(size int) []string
	// check returns what judges each output record's value, and what says at the end whether any is missing.
	check func(size int) (see func(value []byte) error, complete func() error)
}

var blowups = map[string]blowup{
	"join":      {5_000, "to count 25M pairs of one key", countedPairs, bothSides, checkCountedPairs},
	"join-sink": {2_000, "to write 4M pairs of one key", pairs, bothSides, checkPairs},
	"unnest":    {10_000, "to write 3.5 GiB from one record", unnested, wideRecord, checkUnnested},
	"session":   {20_000, "for one session that grows backwards", distinctInSession, newestFirst, checkSession},
}

func blowupProbe(name string) probe {
	return probe{name, func(ctx context.Context, o options, r *report) error {
		run, err := measureBlowup(ctx, o, name, blowups[name].size)
		if err != nil {
			return err
		}
		r.Figures = append(r.Figures, figure{name + "-cpu", run.CPUSeconds, "s of CPU"}, figure{name + "-time", run.WallSeconds, "s from start to exit"})
		r.addVerdict(name+"-memory", target{Unit: "MiB at the peak, " + blowups[name].unit, Limit: 400, Exclusive: true}, run.PeakBytes/mib)
		return nil
	}}
}

func measureBlowup(ctx context.Context, o options, name string, size int) (run sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return run, err
	}
	defer stop()
	topic := newName()
	dir, err := os.MkdirTemp("", "varve-bench-")
	defer func() { err = errors.Join(err, os.RemoveAll(dir), h.deleteTopics(ctx, topic)) }()
	if err = errors.Join(err, h.createTopic(ctx, topic)); err != nil {
		return run, err
	}
	var records []*kgo.Record
	for _, value := range blowups[name].input(size) {
		// One key keeps them in one partition, and so in order.
		records = append(records, &kgo.Record{Topic: topic, Key: []byte("1"), Value: []byte(value)})
	}
	if err := rig.Produce(ctx, h.client, slices.Values(records)); err != nil {
		return run, err
	}
	t := task{Role: blowupRole, Blowup: name, Brokers: h.brokers, Input: input{Topic: topic}, Job: topic + "-job", StateDir: dir, ProfileFile: o.profileFile(name + "-job")}
	if run, err = t.measure(ctx); err != nil {
		return run, err
	}
	see, complete := blowups[name].check(size)
	if err := t.eachOutput(ctx, func(r *kgo.Record) error { return see(r.Value) }); err != nil {
		return run, err
	}
	return run, complete()
}

func runBlowup(ctx context.Context, t task) error {
	b := topology.NewBuilder(t.Job)
	blowups[t.Blowup].job(b, t.Input.Topic).Sink("output", topology.Sink{Topic: t.outputTopic()})
	job, err := b.Build()
	if err != nil {
		return err
	}
	member, err := memberOf(job, t, runner.Config{StopAtEnd: true, Drain: true})
	if err != nil {
		return err
	}
	return member.Run(ctx)
}

// eachOnce checks that the output is exactly the rows numbered below count, in any order.
// Number finds which row a value claims to be, and row appends what that one must be.
func eachOnce(count int, number func(value []byte) int, row func(dst []byte, number int) []byte) (see func([]byte) error, complete func() error) {
	seen := make([]bool, count)
	var want []byte
	see = func(value []byte) error {
		n := number(value)
		if n < 0 || n >= count {
			return fmt.Errorf("unexpected output %.200q", value)
		}
		want = row(want[:0], n)
		if !bytes.Equal(value, want) {
			return fmt.Errorf("wrong output %.200q: want %.200q", value, want)
		}
		if seen[n] {
			return fmt.Errorf("%.200q was written twice", value)
		}
		seen[n] = true
		return nil
	}
	return see, func() error {
		if n := slices.Index(seen, false); n >= 0 {
			return fmt.Errorf("no output %.200q", row(nil, n))
		}
		return nil
	}
}

// field returns a whole number in a JSON object, or -1. It is for output on which encoding/json would take minutes.
func field(value []byte, name string) int {
	_, rest, _ := bytes.Cut(value, []byte(`"`+name+`":`))
	n, err := strconv.Atoi(string(rest[:max(0, bytes.IndexAny(rest, ",}"))]))
	if err != nil {
		return -1
	}
	return n
}

func timedSource(b *topology.Builder, topic, columns string) topology.Stream {
	return b.Source("input", topology.Source{
		Topics: []string{topic}, Columns: "key: int64, at: timestamp(ms), " + columns, EventTime: topology.EventTime{Column: "at", Lateness: 24 * time.Hour},
	})
}

// bothSides has all the left rows first, so that every right row meets all of them.
func bothSides(size int) (values []string) {
	for _, side := range []string{"a", "b"} {
		for i := range size {
			values = append(values, fmt.Sprintf(`{"key":1,"at":%d,%q:%d}`, startMs+int64(i), side, i))
		}
	}
	return values
}

func pairs(b *topology.Builder, topic string) topology.Stream {
	rows := timedSource(b, topic, "a: int64, b: int64")
	left := rows.Filter("has-a", "a != nil").Select("left", "key", "a")
	right := rows.Filter("has-b", "b != nil").Select("right", "key", "b")
	return left.Join("joined", right, topology.Join{By: []string{"key"}, Within: time.Hour}).Select("pairs", "a", "b")
}

func checkPairs(size int) (func([]byte) error, func() error) {
	return eachOnce(size*size,
		func(value []byte) int { return field(value, "a")*size + field(value, "b") },
		func(dst []byte, n int) []byte { return fmt.Appendf(dst, `{"a":%d,"b":%d}`, n/size, n%size) })
}

// countedPairs has a window, so that each left row's totals are written once.
func countedPairs(b *topology.Builder, topic string) topology.Stream {
	return pairs(b, topic).Aggregate("totals", topology.Aggregate{By: []string{"a"}, Window: topology.Window{Size: 365 * 24 * time.Hour}, Values: []topology.Column{
		topology.As("pairs", "count()"), topology.As("sum", "sum(b)"), topology.As("squares", "sum(b * b)"),
	}}).Select("shown", "a", "pairs", "sum", "squares")
}

func checkCountedPairs(size int) (func([]byte) error, func() error) {
	var sum, squares int
	for b := range size {
		sum += b
		squares += b * b
	}
	return eachOnce(size,
		func(value []byte) int { return field(value, "a") },
		func(dst []byte, a int) []byte {
			return fmt.Appendf(dst, `{"a":%d,"pairs":%d,"sum":%d,"squares":%d}`, a, size, sum, squares)
		})
}

// wideParts are the items and the text that make a record of 420 KB.
func wideParts(size int) (items, text string) {
	numbers := make([]string, size)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i)
	}
	items = strings.Join(numbers, ",")
	return items, strings.Repeat("x", 420_000-len(items)-len(`{"item":[],"text":""}`))
}

func wideRecord(size int) []string {
	items, text := wideParts(size)
	return []string{fmt.Sprintf(`{"item":[%s],"text":%q}`, items, text)}
}

func unnested(b *topology.Builder, topic string) topology.Stream {
	return b.Source("input", topology.Source{Topics: []string{topic}, Columns: "item: list<int64>, text: string"}).Unnest("items", topology.Unnest{Column: "item"})
}

func checkUnnested(size int) (func([]byte) error, func() error) {
	_, text := wideParts(size)
	return eachOnce(size,
		func(value []byte) int { return field(value, "item") },
		func(dst []byte, item int) []byte { return fmt.Appendf(dst, `{"item":%d,"text":"%s"}`, item, text) })
}

// newestFirst has a row each second. Every tenth repeats the page before it.
func newestFirst(size int) (values []string) {
	for i := size - 1; i >= 0; i-- {
		values = append(values, fmt.Sprintf(`{"key":1,"at":%d,"page":"page-%d"}`, startMs+int64(i)*1000, i-i%10/9))
	}
	return values
}

func distinctInSession(b *topology.Builder, topic string) topology.Stream {
	return timedSource(b, topic, "page: string").Aggregate("visits", topology.Aggregate{By: []string{"key"}, Window: topology.Window{Session: time.Minute}, Values: []topology.Column{
		topology.As("views", "count()"), topology.As("pages", "count_distinct(page)"),
	}}).Select("shown", "window_start", "window_end", "views", "pages")
}

func checkSession(size int) (func([]byte) error, func() error) {
	start := time.UnixMilli(startMs).UTC()
	end := start.Add(time.Duration(size-1)*time.Second + time.Minute)
	return eachOnce(1,
		func([]byte) int { return 0 },
		func(dst []byte, _ int) []byte {
			return fmt.Appendf(dst, `{"window_start":%q,"window_end":%q,"views":%d,"pages":%d}`, start.Format(time.RFC3339Nano), end.Format(time.RFC3339Nano), size, size-size/10)
		})
}
