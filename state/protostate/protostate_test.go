package protostate_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/state/protostate"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

type row struct {
	ID string
	N  int64
}

func job(declared state.Descriptor, step func(k state.Key, n int64) int64) *topology.Builder {
	b := topology.NewBuilder("job")
	topology.PerKey(topology.Read[row](b, "in", topology.Source{Topics: []string{"in"}}), "f", topology.Keyed[string, row, row]{
		By: []string{"ID"}, State: []state.Descriptor{declared},
		OnRow: func(k *topology.Key[string, row], r row) error {
			k.Emit(row{r.ID, step(k, r.N)})
			return nil
		},
	}).Sink("out", topology.Sink{Topic: "out"})
	return b
}

func TestAMessageIsLiveAndStartsAsZero(t *testing.T) {
	total := protostate.Value[*durationpb.Duration]("total")
	d := topologytest.New(t, job(total, func(k state.Key, n int64) int64 {
		if n < 0 {
			total.Of(k).Clear()
		} else {
			total.Of(k).Get().Seconds += n
		}
		return total.Of(k).ReadOnly().OrDefault(nil).GetSeconds()
	}))
	d.Send("in", row{"a", 2}, row{"untouched", 0}, row{"cleared", 1}, row{"a", 3})
	d.CommitAndCrash()
	d.Send("in", row{"a", 1}, row{"cleared", -1})
	require.Equal(t, []row{{"a", 2}, {"untouched", 0}, {"cleared", 1}, {"a", 5}, {"a", 6}, {"cleared", 0}}, topologytest.Output[row](d, "out"))
	require.Equal(t, []struct{ ID string }{{"a"}}, topologytest.State[struct{ ID string }](d, "f", "total"))

	// A message of another type with the same field numbers reads it.
	same := protostate.Value[*timestamppb.Timestamp]("total")
	d.Redeploy(job(same, func(k state.Key, _ int64) int64 { return same.Of(k).Get().Seconds }))
	d.Send("in", row{"a", 0})
	require.Equal(t, row{"a", 6}, topologytest.Output[row](d, "out")[6])
}

func TestMessagesInAList(t *testing.T) {
	seen := state.List[*durationpb.Duration]("seen", protostate.Encoding[*durationpb.Duration]())
	d := topologytest.New(t, job(seen, func(k state.Key, n int64) (sum int64) {
		seen.Of(k).Append(&durationpb.Duration{Seconds: n})
		for message := range seen.Of(k).All() {
			sum += message.Seconds
		}
		return sum
	}))
	d.Send("in", row{"a", 0}, row{"a", 2})
	d.CommitAndCrash()
	d.Send("in", row{"a", 3})
	require.Equal(t, []row{{"a", 0}, {"a", 2}, {"a", 5}}, topologytest.Output[row](d, "out"))
}
