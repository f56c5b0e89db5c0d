package runner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// treePartitions are enough for watermarks and markers to pass through a relay on their way to the root.
const treePartitions = 20

func TestMarkersAreRelayedWithoutWaitingForTheCommitInterval(t *testing.T) {
	w := stagedWorld(t, treePartitions)
	w.config.CommitInterval = time.Hour
	w.start()
	w.start().awaitOwning(treePartitions / 2)
	for range 2 {
		w.send(40, 50)
		taken := w.cutLater(nil)
		w.send(40, 50)
		epoch := taken()
		require.Equal(t, w.below(epoch), w.state("count", epoch.Epoch))
	}
}

func TestWindowsOfALargeJobCloseThroughAHandover(t *testing.T) {
	w := newTimeWorld(t, treePartitions)
	w.countWindows(time.Minute, "column: t, lateness: 0s, idle_after: never")
	var want []string
	sendMinute := func(minute time.Duration) {
		var records []*kgo.Record
		for partition := range w.partitions {
			records = append(records, w.event(partition, int(partition%2), minute*time.Minute))
		}
		w.produce(records...)
		for id := 0; id < 2 && minute > 0; id++ {
			want = append(want, fmt.Sprintf("%d@%v=%d", id, (minute-1)*time.Minute, treePartitions/2))
		}
	}
	first := w.start()
	sendMinute(0)
	sendMinute(1)
	w.awaitResults(want...)
	second := w.start()
	sendMinute(2)
	second.awaitOwning(treePartitions / 2)
	sendMinute(3)
	first.stop()
	w.awaitResults(want...)
	require.Empty(t, w.late())
}
