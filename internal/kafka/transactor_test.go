package kafka_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

func TestOffsetsCommitWithAndWithoutOutput(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, f *fixture) {
		member, _ := f.join("")
		transactor := f.transactor(f.cluster, time.Minute)
		require.NoError(t, transactor.Commit(f.ctx, member, f.transaction(1)))
		f.requireCommitted(1)
		require.NoError(t, transactor.Commit(f.ctx, member, f.transaction(2, "a", "b")))
		f.requireCommitted(2, "a", "b")
		require.NoError(t, transactor.Commit(f.ctx, member, f.transaction(3)))
		f.requireCommitted(3, "a", "b")
		members, err := f.cluster.Members(f.ctx)
		require.NoError(t, err)
		require.Equal(t, 1, members, "the transactor joined the group")
	})
}

func TestALostPlaceCannotCommit(t *testing.T) {
	for name, losePlace := range map[string]func(*fixture) (lost, current kafka.Member){
		"stale generation": func(f *fixture) (kafka.Member, kafka.Member) {
			first, _ := f.join("")
			second, _ := f.join("")
			require.Greater(f, second.Generation, first.Generation)
			return first, second
		},
		"unknown member": func(f *fixture) (kafka.Member, kafka.Member) {
			member, _ := f.join("")
			return kafka.Member{"stranger", member.Generation}, member
		},
		"replaced instance": func(f *fixture) (kafka.Member, kafka.Member) {
			first, group := f.join("one")
			group.Leave(f.ctx)
			second, _ := f.join("one")
			return first, second
		},
		"empty member id": func(f *fixture) (kafka.Member, kafka.Member) {
			member, _ := f.join("")
			return kafka.Member{Generation: -1}, member
		},
	} {
		test := func(t *testing.T, f *fixture) {
			lost, current := losePlace(f)
			transactor := f.transactor(f.cluster, time.Minute)
			verdict := func(text string) protocol.Transaction {
				return protocol.Transaction{Control: []control.Record{{Key: []byte("k"), Value: []byte(text)}}}
			}
			for _, txn := range []protocol.Transaction{f.transaction(1, "lost"), f.transaction(1), verdict("lost")} {
				require.ErrorIs(t, transactor.Commit(f.ctx, lost, txn), protocol.ErrAborted)
			}
			f.requireCommitted(0)
			require.NoError(t, transactor.Commit(f.ctx, current, f.transaction(2, "current")))
			require.NoError(t, transactor.Commit(f.ctx, current, verdict("current")))
			f.requireCommitted(2, "current")
			written := f.values(f.control)
			require.Len(t, written, 2)
			require.Contains(t, written[0], `"id":`, "the producer is announced once, with its first committed output")
			require.Equal(t, "current", written[1])
		}
		t.Run(name, func(t *testing.T) { underBothProtocols(t, test) })
	}
}

func TestTheLastMemberToLeaveCannotCommit(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, f *fixture) {
		member, group := f.join("")
		group.Leave(f.ctx)
		require.ErrorIs(t, f.transactor(f.cluster, time.Minute).Commit(f.ctx, member, f.transaction(1, "late")), protocol.ErrAborted)
		f.requireCommitted(0)
	})
}

func TestAFailedProduceCommitsNothing(t *testing.T) {
	var incompressible strings.Builder
	for incompressible.Len() < 100_000 {
		incompressible.WriteString(rand.Text())
	}
	underBothProtocols(t, func(t *testing.T, f *fixture) {
		f.out = f.brokers.Name("small")
		f.brokers.CreateTopic(f.out, 1, "max.message.bytes=10000")
		member, _ := f.join("")
		transactor := f.transactor(f.cluster, time.Minute)
		err := transactor.Commit(f.ctx, member, f.transaction(1, "fits", incompressible.String()))
		require.ErrorIs(t, err, kerr.MessageTooLarge)
		require.ErrorIs(t, err, protocol.ErrAborted)
		refusal, _ := errors.AsType[*kafka.Refusal](err)
		require.Equal(t, f.out, refusal.Topic)
		_, err = refusal.Explain(record.Limits{})
		require.True(t, fatal.Is(err), "settings that do not account for it")
		f.requireCommitted(0)

		// Only the newest protocol gives a new epoch, without which its sequence numbers are in doubt.
		if err := transactor.Commit(f.ctx, member, f.transaction(2, "next")); !transactor.IsImplicit() {
			require.ErrorIs(t, err, kafka.ErrSpent)
			require.NoError(t, f.transactor(f.cluster, time.Minute).Commit(f.ctx, member, f.transaction(2, "next")))
		}
		f.requireCommitted(2, "next")
	})
}

func TestAnOpenTransactionHoldsOffsetsAndTheStableEnd(t *testing.T) {
	f := newFixture(t)
	member, _ := f.join("")
	finish := f.leaveOpen(member, time.Minute, f.transaction(1, "a", "b"))

	stable, err := kafka.FetchOffsets(f.cluster, f.ctx, kafka.Partitions{f.in: {0}}, true, func(string, int32, protocol.Offset) {})
	require.NoError(t, err)
	require.False(t, stable)
	brief, cancel := context.WithTimeout(f.ctx, 300*time.Millisecond)
	defer cancel()
	_, err = f.reader(kafka.Start).Offsets(brief, 0)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.EqualValues(t, 2, f.list(f.out, kafka.End))
	require.Zero(t, f.list(f.out, kafka.Stable))

	// Neither the latest position nor a time may begin in the middle of the transaction.
	for _, begin := range []kafka.Position{kafka.Stable, 1, kafka.Position(time.Now().Add(time.Hour).UnixMilli())} {
		offset, err := f.reader(begin).Begin(f.ctx, barrier.Partition{Topic: f.out})
		require.NoError(t, err)
		require.Zero(t, offset, "position %d", begin)
	}

	require.NoError(t, finish())
	f.requireCommitted(1, "a", "b")
}

func TestANewTransactorAbortsItsPredecessor(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, f *fixture) {
		member, _ := f.join("")
		finish := f.leaveOpen(member, 10*time.Minute, f.transaction(1, "old"))
		successor := f.transactor(f.cluster, time.Minute)
		f.requireCommitted(0)
		require.Error(t, finish())
		require.NoError(t, successor.Commit(f.ctx, member, f.transaction(2, "new")))
		f.requireCommitted(2, "new")
	})
}

func TestATimedOutTransactionIsAborted(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, f *fixture) {
		member, _ := f.join("")
		finish := f.leaveOpen(member, time.Second, f.transaction(1, "late"))
		f.requireCommitted(0)
		require.Error(t, finish())
		f.requireCommitted(0)
	})
}

func TestDeletingATopicRemovesItsOffsets(t *testing.T) {
	f := newFixture(t)
	member, group := f.join("")
	require.NoError(t, f.transactor(f.cluster, time.Minute).Commit(f.ctx, member, f.transaction(1)))
	f.requireCommitted(1)
	group.Leave(f.ctx)
	f.brokers.DeleteTopic(f.in)
	f.brokers.CreateTopic(f.in, 1)
	kafkatest.Eventually(t, "the offsets to go", func() bool {
		committed, err := f.cluster.Committed(f.ctx)
		return err == nil && len(committed) == 0
	})
	topics, err := f.cluster.Topics(f.ctx, f.in)
	require.NoError(t, err)
	require.NotEqual(t, f.topics[f.in].ID, topics[f.in].ID)
}

func TestOffsetsAreFetchedByNameNotByID(t *testing.T) {
	f := newFixture(t)
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = f.group
	response, err := request.RequestWith(f.ctx, f.cluster.Client())
	require.NoError(t, err)
	const firstWithTopicIDs = 10
	require.Less(t, int(response.Version), firstWithTopicIDs)
}
