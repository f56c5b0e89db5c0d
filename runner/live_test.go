//go:build kafka

package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
)

const livePipeline = `
  orders: {source: {topic: $in, columns: {id: int64, user: int64, sku: int64, t: timestamp(ms)}, event_time: t}}
  prices: {source: {topic: $right, columns: {sku: int64, price: int64, since: timestamp(ms)}, event_time: since}}
  once: {from: orders, dedupe: {by: [id], within: 1m}}
  sessions: {from: once, aggregate: {by: [user], window: {session: 500ms}, values: {n: count()}}}
  windows: {from: orders, aggregate: {by: [user], window: {tumble: 2s}, values: {n: count()}}}
  priced: {from: [once, prices], join: {by: [sku], as_of: true, type: left}}
  once-out: {from: once, sink: {topic: $out-once}}
  sessions-out: {from: sessions, sink: {topic: $out-sessions}}
  windows-out: {from: windows, sink: {topic: $out-windows}}
  priced-out: {from: priced, sink: {topic: $out-priced}}`

type order struct{ id, user, sku, ms int64 }

// shop is a producer with a hot key, repeats and two seconds of disorder, which writes four of six partitions.
type shop struct {
	*timeWorld
	random *rand.Rand
	// orders has the repeats too. A sku's price is the number of its changes so far.
	orders  []order
	changes map[int64][]int64
	unsent  [4][]*kgo.Record
}

func (s *shop) takeOrder() {
	o := order{int64(len(s.orders)), s.random.Int64N(2) * s.random.Int64N(20), s.random.Int64N(3), time.Now().UnixMilli() - s.random.Int64N(2000)}
	for range 1 + s.random.IntN(5)/4 {
		partition := s.random.IntN(len(s.unsent))
		s.orders = append(s.orders, o)
		s.unsent[partition] = append(s.unsent[partition], &kgo.Record{
			Topic: s.in, Partition: int32(partition), Value: fmt.Appendf(nil, `{"id":%d,"user":%d,"sku":%d,"t":%d}`, o.id, o.user, o.sku, o.ms),
		})
	}
}

func (s *shop) reprice(sku int64, since time.Time) {
	s.changes[sku] = append(s.changes[sku], since.UnixMilli())
	s.produce(&kgo.Record{Topic: s.right, Partition: int32(sku), Value: fmt.Appendf(nil, `{"sku":%d,"price":%d,"since":%d}`, sku, len(s.changes[sku]), since.UnixMilli())})
}

// trade takes orders for a time. Unless it is cut off, it sends one partition's at each tick.
func (s *shop) trade(period time.Duration, cutOff bool) {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for end, tick := time.Now().Add(period), 0; (<-ticker.C).Before(end); tick++ {
		if s.takeOrder(); !cutOff && tick%10 == 0 {
			s.flush(tick / 10 % len(s.unsent))
		}
	}
}

func (s *shop) flush(partition int) {
	s.produce(s.unsent[partition]...)
	s.unsent[partition] = nil
}

// expected gives each output's results, with the time at which each closes.
func (s *shop) expected() map[string]map[string]int64 {
	want := map[string]map[string]int64{"once": {}, "sessions": {}, "windows": {}, "priced": {}}
	windows, byUser := map[[2]int64]int{}, map[int64][]int64{}
	for _, o := range s.orders {
		windows[[2]int64{o.user, o.ms/2000*2000 + 2000}]++
	}
	for key, n := range windows {
		want["windows"][fmt.Sprint(key[0], key[1], n)] = key[1]
	}
	for _, o := range slices.Compact(slices.Clone(s.orders)) {
		price, _ := slices.BinarySearch(s.changes[o.sku], o.ms+1)
		want["once"][fmt.Sprint(o.id, 0)], want["priced"][fmt.Sprint(o.id, price)] = o.ms, o.ms
		byUser[o.user] = append(byUser[o.user], o.ms)
	}
	for user, times := range byUser {
		slices.Sort(times)
		for first, last := 0, 0; last < len(times); last++ {
			if end := times[last] + 500; last+1 == len(times) || times[last+1] >= end {
				want["sessions"][fmt.Sprint(user, end, last+1-first)], first = end, last+1
			}
		}
	}
	return want
}

func (s *shop) emitted(output string) (results []string) {
	for _, r := range s.kafka.ReadCommitted(s.out + "-" + output) {
		var row struct {
			ID, User, N, Price int64
			End                time.Time `json:"window_end"`
		}
		require.NoError(s, json.Unmarshal(r.Value, &row))
		if row.End.IsZero() {
			results = append(results, fmt.Sprint(row.ID, row.Price))
		} else {
			results = append(results, fmt.Sprint(row.User, row.End.UnixMilli(), row.N))
		}
	}
	return results
}

func TestLiveTrafficWithNoTimeSettingsIsExact(t *testing.T) {
	s := &shop{timeWorld: newTimeWorld(t, 6), random: rand.New(rand.NewPCG(1, 1)), changes: map[int64][]int64{}}
	s.kafka.CreateTopic(s.right, 6)
	s.parse(livePipeline)
	s.reprice(0, time.Now().Add(-24*time.Hour))
	s.reprice(1, time.Now().Add(-time.Hour))

	ctx, stop := context.WithCancel(t.Context())
	config, result := runner.Config{Brokers: s.config.Brokers, Store: s.config.Store, Logger: s.config.Logger}, make(chan error, 1)
	group, err := runner.NewGroupRunner(s.job, config)
	require.NoError(t, err)
	go func() { result <- group.Run(ctx) }()
	defer func() { stop(); require.NoError(t, <-result) }()

	s.trade(3*time.Second, false)
	s.reprice(0, time.Now())
	s.trade(12*time.Second, false)
	s.trade(10*time.Second, true)
	s.reprice(1, time.Now())
	s.trade(20*time.Second, true)
	resumed := time.Now().UnixMilli()
	s.trade(14*time.Second, false)
	for partition := range s.unsent {
		s.flush(partition)
	}

	for output, want := range s.expected() {
		kafkatest.Eventually(t, "all that ended before the outage did to be in "+output, func() bool {
			missing := maps.Clone(want)
			for _, got := range s.emitted(output) {
				_, expected := missing[got]
				require.True(t, expected, "%s has %q, which is wrong or a repeat", output, got)
				delete(missing, got)
			}
			return len(missing) < len(want) && slices.Min(slices.Collect(maps.Values(missing))) > resumed
		})
	}
	require.Empty(t, s.late())
}
