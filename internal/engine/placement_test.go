package engine_test

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/plan"
)

func copartitionedJoin(t *testing.T, kind, leftSettings, rightSettings string) *plan.Plan {
	return planOf(t, "fail", timedSource("a", leftSettings, "")+timedSource("b", rightSettings, "")+`
  keys: {from: b, select: [k]}
  pairs: {from: [a, keys], join: {by: k, within: 1s, copartitioned: true, type: `+kind+`}}`+countsIn("pairs", "by: k"))
}

func TestCopartitioningIsCheckedAgainstKnownPartitioners(t *testing.T) {
	const partitions = 4
	franz := func(key []byte) int {
		return kgo.StickyKeyPartitioner(nil).ForTopic("a").Partition(&kgo.Record{Key: key}, partitions)
	}
	librdkafka := func(key []byte) int { return int(crc32.ChecksumIEEE(key) % partitions) }
	custom := func(key []byte) int { return len(key) % partitions }
	// Keys of every length cover each tail of murmur2.
	run := func(shortest int, left, right func([]byte) int) error {
		j := start(t, copartitionedJoin(t, "inner", "", ""))
		j.env.Counts = map[string]int32{"a": partitions, "b": partitions}
		j.crash()
		for i := range 400 {
			key := fmt.Append(nil, strings.Repeat("é", shortest), strings.Repeat("k", i%8), i)
			for topic, place := range map[string]func([]byte) int{"a": left, "b": right} {
				if place(key) != int(j.env.Partition) {
					continue
				}
				if err := j.process(topic, record.In{Key: key, Value: []byte(`{"t":1}`)}); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for shortest := range 8 {
		require.NoError(t, run(shortest, franz, franz))
		require.NoError(t, run(shortest, librdkafka, librdkafka))
		require.NoError(t, run(shortest, custom, custom))
		require.ErrorContains(t, run(shortest, franz, librdkafka),
			`node "pairs" promises that its inputs are copartitioned, but topic "a" places keys by murmur2, as Java and franz-go do, and "b" by CRC-32`)
	}
}

func TestCopartitionedInputsNeedEqualCounts(t *testing.T) {
	plan := copartitionedJoin(t, "inner", "", "")
	require.NoError(t, plan.CheckPartitionCounts(map[string]int32{"a": 4, "b": 4}))
	require.ErrorContains(t, plan.CheckPartitionCounts(map[string]int32{"a": 4, "b": 6}),
		`node "pairs" promises that its inputs are copartitioned, but topic "a" has 4 partitions and "b" has 6`)
}

func TestNullKeysFromAnOuterJoinHaveOneHome(t *testing.T) {
	for _, c := range []struct {
		kind, left, right string
		repartitions      int
	}{{"inner", "", "", 0}, {"left", "", byKey, 1}, {"left", byKey, "", 0}, {"full", byKey, "", 1}, {"full", byKey, byKey, 0}} {
		require.Len(t, copartitionedJoin(t, c.kind, c.left, c.right).Repartitions, c.repartitions, c)
	}
}
