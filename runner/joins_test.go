package runner_test

import (
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAnAsOfJoinGivesThePriceOfItsTime(t *testing.T) {
	for _, size := range []int{1, 7, 4096} {
		for _, delayed := range []string{"prices", "orders"} {
			t.Run(fmt.Sprintf("%s delayed, %d at a time", delayed, size), func(t *testing.T) {
				w := newTimeWorld(t, 2)
				w.join(2, "as_of: true")
				var prices, orders []*kgo.Record
				var want []string
				for round, price := range []string{"10", "20"} {
					at := time.Duration(round) * 100 * time.Second
					for id := range size + 1 {
						prices = append(prices, w.row(w.right, int32(id%2), id, at, price))
						orders = append(orders, w.row(w.in, int32(id/2%2), id, at+50*time.Second, fmt.Sprint("order", round)))
						want = append(want, fmt.Sprintf("%d:order%d=%s", id, round, price))
					}
				}
				inputs := [][]*kgo.Record{prices, orders}
				if delayed == "prices" {
					slices.Reverse(inputs)
				}
				m := w.start()
				for _, records := range inputs {
					for batch := range slices.Chunk(records, size) {
						w.produce(batch...)
						m.awaitRead(batch[0].Topic)
					}
				}
				w.moveJoinTo(time.Hour)
				w.awaitResults(want...)
				require.Empty(t, w.late())
			})
		}
	}
}

func TestATableKeepsItsLastValuesAndTombstones(t *testing.T) {
	for name, size := range map[string]int{"in one batch": 6, "across commits": 1} {
		t.Run(name, func(t *testing.T) {
			w := newTimeWorld(t, 2)
			w.join(2, "as_of: true, type: left")
			// All have one timestamp, so only their offsets order them.
			set := func(id int, value string) *kgo.Record {
				r := w.row(w.right, int32(id%2), id, 0, value)
				if value == "" {
					r.Value = nil
				}
				return r
			}
			m := w.start()
			for batch := range slices.Chunk([]*kgo.Record{set(1, "Foo"), set(2, "Bar"), set(2, ""), set(2, "Baz"), set(3, "X"), set(3, "")}, size) {
				w.produce(batch...)
				m.awaitRead(w.right)
			}
			w.moveJoinTo(time.Second)
			m.awaitRead(w.in)
			m.awaitRead(w.right)
			epoch := w.cut()
			w.produce(w.event(0, 1, time.Minute), w.event(0, 2, time.Minute), w.event(0, 3, time.Minute))
			w.moveJoinTo(time.Hour)
			table := []string{"1:=Foo", "2:=Baz", "3:=null"}
			w.awaitResults(table...)
			w.restore(epoch.Epoch)
			w.awaitResults(slices.Concat(table, table)...)
		})
	}
}

func TestJoiningTopicsThatPlaceKeysDifferently(t *testing.T) {
	w := newTimeWorld(t, 4)
	w.join(4, "within: 1m")
	var byMurmur2, byCRC32 []*kgo.Record
	var want []string
	for id := range 200 {
		right := w.row(w.right, 0, id, 0, "right")
		right.Partition = int32(crc32.ChecksumIEEE(right.Key) % 4)
		byMurmur2, byCRC32 = append(byMurmur2, w.row(w.in, 0, id, 0, "left")), append(byCRC32, right)
		want = append(want, fmt.Sprintf("%d:left=right", id))
	}
	w.kafka.Produce(byMurmur2...)
	w.produce(byCRC32...)
	w.runToEnd()
	w.awaitResults(want...)

	require.NoError(t, w.runner().Reset(w.ctx()))
	w.rejoin("within: 1m, copartitioned: true")
	w.requireRefused(`node "pairs" promises that its inputs are copartitioned`, "murmur2", "librdkafka")
}

func TestCopartitionedRefusesUnequalPartitionCounts(t *testing.T) {
	w := newTimeWorld(t, 2)
	w.join(3, "within: 1m, copartitioned: true")
	w.requireRefusedBeforeJoining(`node "pairs" promises`, "has 2 partitions", "has 3")
}
