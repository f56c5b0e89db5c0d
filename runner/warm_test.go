package runner_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

const heavyKeys, heavyKeyBytes = 240, 64 << 10

// newHeavyWorld has a first member with two partitions, each large enough to be warmed.
func newHeavyWorld(t *testing.T, changes ...func(*runner.Config)) (*world, *rig, *member) {
	w := newWorld(t, 2)
	w.define(func(in topology.Stream) {
		w.count(in, "count")
		in.Filter("heavy", "text != ''").Aggregate("texts", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("text", "max(text)")}})
	})
	random, text := rand.NewChaCha8([32]byte{}), make([]byte, heavyKeyBytes/2)
	var records []*kgo.Record
	for key := range int64(heavyKeys) {
		_, _ = random.Read(text)
		records = append(records, &kgo.Record{Topic: w.in, Key: strconv.AppendInt(nil, key, 10), Value: fmt.Appendf(nil, `{"id":%d,"text":"%x"}`, key, text)})
		w.sent[key]++
	}
	w.kafka.Produce(records...)
	r := w.rig()
	first := r.start(changes...)
	first.awaitIdle()
	// The large segments become one base now, and not in the middle of a handover.
	for range 20 {
		w.send(20, 1)
		first.awaitIdle()
	}
	return w, r, first
}

// requireWarmLoads checks how many of a member's loads were warm, and that those read little after assignment.
func (r *rig) requireWarmLoads(count int) {
	loads := r.logged("taking over warm")
	require.Len(r.w, loads, count)
	for _, load := range loads {
		require.Greater(r.w, load.ContextMap()["bytes"], int64(4<<20))
		require.Less(r.w, load.ContextMap()["bytes_read"], int64(heavyKeyBytes))
	}
}

// sendUntilOwning keeps commits coming while it waits for the member to have loaded that many partitions.
func (m *member) sendUntilOwning(partitions int) {
	kafkatest.Eventually(m.w, "the partitions move", func() bool {
		m.w.send(20, 1)
		return len(m.Status(m.w.Context()).Partitions) == partitions
	})
	m.awaitOwning(partitions)
}

func TestAJoinAndALeaveAreWarm(t *testing.T) {
	w, firstRig, first := newHeavyWorld(t)
	secondRig, reading, proceed := w.rig(), make(chan struct{}), make(chan struct{})
	var second *member
	started, noteReading := make(chan struct{}), sync.OnceFunc(func() { close(reading) })
	secondRig.bucket.Before(func(ctx context.Context, op faults.Op, name string) error {
		if <-started; op == faults.Get && strings.Contains(name, "/segments/") && len(second.Status(ctx).Following) > 0 {
			noteReading()
			select {
			case <-proceed:
			case <-ctx.Done():
			}
		}
		return nil
	})
	second = secondRig.start()
	close(started)
	// However long the next owner takes to load, the old one goes on.
	w.awaitClosed("the second member to follow", reading)
	w.awaitOutput(w.send(20, 3))
	require.Len(t, first.Status(w.ctx()).Partitions, 2)
	close(proceed)
	second.sendUntilOwning(1)
	secondRig.requireWarmLoads(1)

	second.cancel()
	first.sendUntilOwning(2)
	second.stop()
	firstRig.requireWarmLoads(1)
	require.Empty(t, first.Status(w.ctx()).Following)
	w.awaitOutput(w.send(20, 1))
	first.stop()
	firstRig.requireOneSession()
	secondRig.requireOneSession()
	w.requireExact()
}

func TestAStandbyTakesOverAfterACrashAndARestore(t *testing.T) {
	withStandby := func(c *runner.Config) { c.Standbys, c.SessionTimeout = 1, 2*briefSession }
	w, firstRig, first := newHeavyWorld(t, withStandby)
	secondRig := w.rig()
	second := secondRig.start(withStandby)
	second.sendUntilOwning(1)
	kafkatest.Eventually(t, "each member stands by for the other", func() bool {
		a, b := first.Status(t.Context()).Following, second.Status(t.Context()).Following
		return len(a) == 1 && len(b) == 1 && a[0].Warm && b[0].Warm && a[0].Partition != b[0].Partition
	})
	epoch := w.cut()
	w.awaitOutput(w.send(20, 2))
	w.restore(epoch.Epoch)
	w.awaitOutput(w.send(20, 2))
	firstRig.die()
	second.sendUntilOwning(2)
	secondRig.requireWarmLoads(2)
	w.awaitOutput(w.send(20, 1))
	second.stop()
	w.requireExact()
}

func TestAMoveGoesAheadColdWhenWarmingFails(t *testing.T) {
	w, _, first := newHeavyWorld(t)
	r, started := w.rig(), make(chan struct{})
	var second *member
	r.bucket.Before(func(ctx context.Context, op faults.Op, _ string) error {
		if <-started; op == faults.Get && len(second.Status(ctx).Following) > 0 {
			return errors.New("the store is away")
		}
		return nil
	})
	second = r.start()
	close(started)
	second.sendUntilOwning(1)
	r.requireWarmLoads(0)
	w.awaitOutput(w.send(20, 1))
	// Members that stop together do not wait for each other.
	first.cancel()
	second.stop()
	first.stop()
	w.requireExact()
}
