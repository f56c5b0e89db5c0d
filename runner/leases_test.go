package runner_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/runner"
)

func withoutBrokers(c *runner.Config) { c.Brokers = nil }

// dieBeforeRequesting leaves what a restore does whose caller was killed a while ago, just after taking its lease.
func (w *world) dieBeforeRequesting(epoch int64, ago time.Duration) {
	store := segstore.New(dirbucket.New(w.dir), segstore.Options{Now: func() time.Time { return time.Now().Add(-ago) }})
	lease, err := store.Retain(w.ctx(), epoch)
	require.NoError(w, err)
	require.NoError(w, lease.HoldForRestore(w.ctx()))
}

func TestTheBrokersTellLatestPastAKilledCallersLease(t *testing.T) {
	w := ranWorld(t, 1)
	w.dieBeforeRequesting(1, 0)
	w.cut()
	latest, err := w.runner().FindEpoch(w.ctx(), "latest")
	require.NoError(t, err)
	require.EqualValues(t, 2, latest)
	require.NoError(t, w.sibling("fork").forkFrom(w, "latest"))
	_, err = w.runner(withoutBrokers).FindEpoch(w.ctx(), "latest")
	require.ErrorContains(t, err, "a restore is under way", "the request may still be on its way")

	request := control.Encode(w.name, control.Request{ID: "left behind", Restore: &control.Restore{Epoch: 1}})
	w.kafka.Produce(&kgo.Record{Topic: w.name + "-barriers", Key: request.Key, Value: request.Value})
	_, err = w.runner().FindEpoch(w.ctx(), "latest")
	require.ErrorContains(t, err, "a restore is under way")
}

func TestALaterEpochShowsTheStoreThatALeaseWasAbandoned(t *testing.T) {
	w := ranWorld(t, 1)
	w.dieBeforeRequesting(1, time.Hour)
	w.cut()
	latest, err := w.runner(withoutBrokers).FindEpoch(w.ctx(), "latest")
	require.NoError(t, err)
	require.EqualValues(t, 2, latest)
	require.EqualValues(t, 2, *w.verify().NewestWhole)
}

func keepingOneEpoch(bucket segstore.Bucket) func(*runner.Config) {
	return func(c *runner.Config) {
		c.Store = segstore.FacadeOf(segstore.New(bucket, segstore.Options{KeepEpochs: 1}))
	}
}

func TestRetentionWaitsForARestoredTimelinesOwnEpoch(t *testing.T) {
	for _, restored := range []int64{1, 2} {
		t.Run(fmt.Sprint("epoch ", restored), func(t *testing.T) {
			w := ranWorld(t, 1)
			w.cut()
			w.restore(restored)
			m := w.start(keepingOneEpoch(dirbucket.New(w.dir)))
			w.awaitOutput(w.send(8, 1))
			m.stop()
			require.Equal(t, []int64{1, 2}, w.epochNumbers())
			w.runToEnd(keepingOneEpoch(dirbucket.New(w.dir)))
			require.Equal(t, []int64{3}, w.epochNumbers())
		})
	}
}

func TestRetentionThatARestoreOvertakesKeepsTheRestoredEpoch(t *testing.T) {
	w := ranWorld(t, 1)
	w.cut()
	r := w.rig()
	// Retention stays due for as long as it fails, and it alone lists the pins.
	r.bucket.Before(func(_ context.Context, op faults.Op, name string) error {
		if op == faults.List && strings.HasPrefix(name, "pins/") {
			return errDead
		}
		return nil
	})
	m := r.start(keepingOneEpoch(r.bucket))
	r.awaitLogged("tidying the store failed", 1)
	w.restore(1)
	r.bucket.Before(func(context.Context, faults.Op, string) error { return nil })
	m.stop()
	require.Contains(t, w.epochNumbers(), int64(1))
}

func TestARestoreToATimeKeepsItsEpochFromRetention(t *testing.T) {
	w := ranWorld(t, 1)
	then := time.Now()
	w.kafka.Produce(w.recordAt(0, then.Add(time.Minute)))
	w.runToEnd()
	bucket := faults.NewBucket(dirbucket.New(w.dir))
	// Retention runs once the replay has let the epoch go, while its result is being saved.
	reclaim := sync.OnceValue(func() error {
		return segstore.New(dirbucket.New(w.dir), segstore.Options{KeepEpochs: 1}).Reclaim(w.ctx())
	})
	bucket.Before(func(_ context.Context, op faults.Op, name string) error {
		if op == faults.Put && strings.HasPrefix(name, "partitions/") {
			return reclaim()
		}
		return nil
	})
	restored, err := w.runner(keepingOneEpoch(bucket)).RestoreToTime(w.ctx(), then)
	require.NoError(t, err)
	require.EqualValues(t, 1, restored.Epoch.Epoch)
	require.Contains(t, w.epochNumbers(), int64(1))
}
