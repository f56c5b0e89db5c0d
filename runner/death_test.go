package runner_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

var endTxn = kmsg.EndTxn.Int16()

func (r *rig) dieAtSegment() faults.Hook {
	return onSegmentWrite(func(context.Context) error { r.die(); return errDead })
}

// awaitDeath then ends the member's goroutines, which can no longer touch anything.
func (r *rig) awaitDeath(m *member) {
	r.w.awaitClosed("the member's death", r.dead)
	m.cancel()
}

// copyToo makes the job copy its input beside counting it. Counts are sent once
// a commit, but the copies are the same in any run without faults.
func (w *world) copyToo() (requireCopiedOnce func()) {
	copies := w.kafka.Name("copies")
	w.define(func(in topology.Stream) {
		w.count(in, "count")
		in.Sink("copy", topology.Sink{Topic: copies, Raw: true})
	})
	values := func(topic string) (all []string) {
		for _, r := range w.kafka.ReadCommitted(topic) {
			all = append(all, string(r.Value))
		}
		return all
	}
	return func() {
		want := values(w.in)
		kafkatest.Eventually(w, "the copies are committed", func() bool { return len(values(copies)) >= len(want) })
		require.Equal(w, want, values(copies))
	}
}

func TestASegmentThatWasNeverCommittedIsNotLoaded(t *testing.T) {
	w := newWorld(t, 1)
	w.config.SessionTimeout = briefSession
	r := w.rig()
	m := r.start()
	w.send(1, 5)
	m.awaitIdle()
	segments := func() int {
		names, err := dirbucket.New(w.dir).List(w.ctx(), "partitions/0/segments/")
		require.NoError(t, err)
		return len(names)
	}
	committed := segments()
	r.bucket.After(r.dieAtSegment())
	w.send(1, 3)
	r.awaitDeath(m)
	require.Equal(t, committed+1, segments())
	require.Equal(t, counts{0: 5}, w.state("count", statestore.LiveEpoch))

	w.runToEnd()
	w.awaitOutput(counts{0: 8})
	w.requireExact()
}

func TestDeathAtEachStepOfACommit(t *testing.T) {
	for name, step := range map[string]struct {
		arm     func(*rig)
		commits bool
	}{
		"before the segment":    {arm: func(r *rig) { r.bucket.Before(r.dieAtSegment()) }},
		"after the segment":     {arm: func(r *rig) { r.bucket.After(r.dieAtSegment()) }},
		"after the output":      {arm: func(r *rig) { r.network.Once(kmsg.TxnOffsetCommit.Int16(), faults.BeforeRequest, r.die) }},
		"before EndTxn":         {arm: func(r *rig) { r.network.Once(endTxn, faults.BeforeRequest, r.die) }},
		"before EndTxn's reply": {arm: func(r *rig) { r.network.Once(endTxn, faults.BeforeReply, r.die) }, commits: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.config.SessionTimeout = briefSession
			requireCopiedOnce, r := w.copyToo(), w.rig()
			m := r.start()
			before := w.send(10, 5)
			m.awaitIdle()
			step.arm(r)
			w.send(10, 3)
			r.awaitDeath(m)
			if left := w.state("count", statestore.LiveEpoch); step.commits {
				require.NotEqual(t, before, left)
			} else {
				require.Equal(t, before, left)
			}

			w.start()
			w.awaitOutput(w.send(10, 1))
			w.requireExact()
			requireCopiedOnce()
		})
	}
}

func TestACommitWhoseReplyIsLost(t *testing.T) {
	w := newWorld(t, 2)
	requireCopiedOnce, r := w.copyToo(), w.rig()
	m := r.start()
	w.send(10, 5)
	m.awaitIdle()
	lost := r.network.LoseReply(endTxn)
	w.send(10, 3)
	w.awaitClosed("the reply's loss", lost)
	w.awaitOutput(w.send(10, 1))
	r.requireOneSession()
	w.requireExact()
	requireCopiedOnce()
}

// dropEndTxn breaks off the next EndTxn at that moment, and then every one that
// the client sends in its place until the session has ended.
func (r *rig) dropEndTxn(when faults.Moment, dropped func()) {
	r.network.Once(endTxn, when, func() {
		if len(r.logged(startingAgain)) == 0 {
			r.dropEndTxn(faults.BeforeRequest, dropped)
			r.network.Cut()
			r.network.Heal()
			dropped()
		}
	})
}

// evict puts the only member out of its group, as an operator may.
func (w *world) evict() {
	client := w.kafka.Client()
	groups, err := kadm.NewClient(client).DescribeGroups(w.ctx(), w.name)
	require.NoError(w, err)
	require.Len(w, groups[w.name].Members, 1)
	request := kmsg.LeaveGroupRequest{Group: w.name, Members: []kmsg.LeaveGroupRequestMember{{MemberID: groups[w.name].Members[0].MemberID}}}
	_, err = request.RequestWith(w.ctx(), client)
	require.NoError(w, err)
}

func TestAnUnknownOutcomeIsSettledWithoutWaitingForTheTimeout(t *testing.T) {
	for name, when := range map[string]faults.Moment{"it is still open": faults.BeforeRequest, "it committed": faults.BeforeReply} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			// The test gives up long before the transaction would time out.
			w.config.SessionTimeout = 4 * time.Minute
			requireCopiedOnce, r := w.copyToo(), w.rig()
			m := r.start()
			w.send(10, 5)
			m.awaitIdle()
			dropped := make(chan struct{})
			r.dropEndTxn(when, sync.OnceFunc(func() { close(dropped) }))
			w.send(10, 3)
			w.awaitClosed("EndTxn's loss", dropped)
			// The client would go on asking for as long as the session lasts.
			w.evict()
			r.awaitLogged(startingAgain, 1)
			w.awaitOutput(w.send(10, 1))
			w.requireExact()
			requireCopiedOnce()
		})
	}
}

func TestAKilledMemberLeavesNoLock(t *testing.T) {
	w := newWorld(t, 2)
	w.config.SessionTimeout = briefSession
	r := w.rig()
	killed, survivor := r.start(), w.start()
	killed.awaitOwning(1)
	survivor.awaitOwning(1)
	w.awaitOutput(w.send(10, 5))
	r.bucket.After(r.dieAtSegment())
	w.send(10, 5)
	r.awaitDeath(killed)

	left, err := dirbucket.New(w.dir).List(w.ctx(), "")
	require.NoError(t, err)
	for _, name := range left {
		require.Regexp(t, `^(varve-identity|partitions/\d+/(segments|live)/\d+-[^/]+)$`, name, "only state is stored")
	}
	survivor.awaitOwning(2)
	w.awaitOutput(w.send(10, 5))
	w.requireExact()
}

func TestAnOutageIsRiddenOutWithBackOff(t *testing.T) {
	w := newWorld(t, 2)
	w.config.SessionTimeout = briefSession
	r := w.rig()
	m := r.start()
	w.send(10, 5)
	m.awaitIdle()
	r.network.Cut()
	w.send(10, 5)
	tries := r.awaitLogged(startingAgain, 4)
	for i, try := range tries[1:4] {
		require.Greater(t, try.ContextMap()["in"], tries[i].ContextMap()["in"])
		require.Contains(t, try.ContextMap()["error"], "no Kafka broker answers")
	}
	r.network.Heal()
	w.awaitOutput(w.send(10, 5))
	m.stop()
	w.requireExact()
}
