package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// transactionTimeout is in steps, and outlasts the group's patience, as it may in Kafka.
const (
	sessionTimeout     = 150
	transactionTimeout = 250
)

// transaction is one that has reached the brokers. Once it is decided, its
// markers reach the control topic and the offsets at different times.
type transaction struct {
	protocol.Transaction
	began                        int
	holdsOffsets                 bool
	committed, aborted           bool
	controlMarked, offsetsMarked bool
	ownMarked                    map[int32]bool // by partition of the job's own topics
}

// ownEntry is a record of a repartition topic.
type ownEntry struct {
	value []byte
	txn   *transaction
}

// fetch returns up to some committed records from an offset, and the offset after them.
func (k *kafka) fetch(topic string, partition int32, from int64, most int) (records []record.In, next int64) {
	if logs, isInput := k.logs[topic]; isInput {
		next = min(int64(len(logs[partition])), from+int64(most))
		return logs[partition][from:next], next
	}
	log := k.own[topic][partition]
	for next = from; next < int64(len(log)) && log[next].txn.ownMarked[partition] && len(records) < most; next++ {
		if log[next].txn.committed {
			records = append(records, record.In{Offset: next, Value: log[next].value})
		}
	}
	return records, next
}

type controlEntry struct {
	control.Record
	txn *transaction // nil outside a transaction
}

// kafka models what the protocol relies on: fencing by membership, offsets that
// are unstable while a transaction holds them, and reads that stop at an open one.
type kafka struct {
	sim     *simulation
	logs    map[string][][]record.In // by topic and partition
	own     map[string][][]ownEntry
	offsets map[int32]map[string]protocol.Offset
	control []controlEntry
	open    []*transaction
	members []*session
	owners  map[int32]*session
}

func (k *kafka) Offsets(ctx context.Context, partition int32) (map[string]protocol.Offset, error) {
	err := k.sim.await(func() bool {
		return ctx.Err() != nil || !slices.ContainsFunc(k.open, func(t *transaction) bool {
			for _, byPartition := range t.Offsets {
				if _, has := byPartition[partition]; has && t.holdsOffsets && !t.offsetsMarked {
					return true
				}
			}
			return false
		})
	})
	offsets := maps.Clone(k.offsets[partition])
	return offsets, errors.Join(err, k.sim.await(nil), ctx.Err())
}

func (k *kafka) Bounds(_ context.Context, partition int32) (map[string]protocol.Bounds, error) {
	bounds := map[string]protocol.Bounds{}
	for topic, partitions := range k.logs {
		bounds[topic] = protocol.Bounds{End: int64(len(partitions[partition]))}
	}
	for topic, partitions := range k.own {
		if int(partition) < len(partitions) {
			bounds[topic] = protocol.Bounds{End: int64(len(partitions[partition]))}
		}
	}
	return bounds, nil
}

// The simulated logs are read from their starts, and never lose a record.

func (*kafka) Begin(context.Context, barrier.Partition) (int64, error) { return 0, nil }

func (*kafka) CheckWhole(context.Context, barrier.Partition, int64, int64) error { return nil }

func (k *kafka) LeaderEpochEnd(ctx context.Context, in barrier.Partition, _ int32) (int64, error) {
	bounds, err := k.Bounds(ctx, in.Partition)
	return bounds[in.Topic].End, err
}

func (k *kafka) transact(member *session) Transact {
	s := k.sim
	return func(_ context.Context, content protocol.Transaction) error {
		// A producer's next transaction waits for its last one's markers.
		if err := s.await(func() bool { return !slices.Contains(k.open, member.lastTxn) }); err != nil {
			return err
		}
		t := &transaction{Transaction: content, began: s.steps, ownMarked: map[int32]bool{}}
		k.open, member.lastTxn = append(k.open, t), t
		for _, r := range t.Control {
			k.control = append(k.control, controlEntry{r, t})
		}
		for _, output := range t.Output {
			for r := range output.Records.All() {
				if logs, isOwn := k.own[r.Topic]; isOwn {
					logs[r.Partition] = append(logs[r.Partition], ownEntry{slices.Clone(r.Value), t})
				}
			}
		}
		s.spawn(s.world, func() { k.coordinate(t) })
		if err := s.await(nil); err != nil {
			return err
		}
		if t.aborted || !slices.Contains(k.members, member) || s.random.Float64() < s.abortRate {
			t.aborted = true
			return fmt.Errorf("%w: offsets refused", protocol.ErrAborted)
		}
		t.holdsOffsets = true
		if err := s.await(nil); err != nil {
			return err
		}
		if t.aborted || s.random.Float64() < s.lossRate {
			return errors.New("the request to end the transaction was lost, or came too late")
		}
		t.committed = true
		s.checkCommit(member, t.Transaction)
		if err := s.await(nil); err != nil || s.random.Float64() < s.lossRate {
			return errors.Join(err, errors.New("the reply was lost"))
		}
		return nil
	}
}

func (k *kafka) coordinate(t *transaction) {
	s := k.sim
	_ = s.await(func() bool { return t.committed || t.aborted || s.steps > t.began+transactionTimeout })
	t.aborted = !t.committed
	for _, marker := range s.random.Perm(2 + min(len(k.own), 1)*int(s.partitions)) {
		if _ = s.sleep(8); marker == 0 {
			t.controlMarked = true
			continue
		} else if marker >= 2 {
			t.ownMarked[int32(marker-2)] = true
			continue
		}
		for topic, byPartition := range t.Offsets {
			for partition, offset := range byPartition {
				if t.committed {
					k.offsets[partition][topic] = offset
				}
			}
		}
		t.offsetsMarked = true
	}
	k.open = slices.DeleteFunc(k.open, func(other *transaction) bool { return other == t })
}

// keepGroup drops members that have gone silent, and gives out partitions that have no owner.
func (k *kafka) keepGroup() {
	s := k.sim
	for s.sleep(30) == nil {
		k.members = slices.DeleteFunc(k.members, func(m *session) bool {
			if !m.dead() && s.steps >= m.thawsAt {
				m.lastHeard = s.steps
			}
			silent := s.steps > m.lastHeard+sessionTimeout
			if silent {
				s.notef("the group drops %s", m.name)
			}
			return silent
		})
		for partition := range s.partitions {
			if len(k.members) > 0 && !slices.Contains(k.members, k.owners[partition]) {
				k.owners[partition] = k.members[s.random.IntN(len(k.members))]
				s.notef("partition %d goes to %s", partition, k.owners[partition].name)
			}
		}
	}
}

// controlReader is one process's reading of the control topic. It lags.
type controlReader struct {
	kafka *kafka
	ctl   *control.State
	read  int
}

func (r *controlReader) State() *control.State { return r.ctl }

func (r *controlReader) Sync(ctx context.Context) error {
	end := len(r.kafka.control)
	return errors.Join(r.kafka.sim.await(func() bool { return r.read >= end || ctx.Err() != nil }), ctx.Err())
}

func (r *controlReader) hasMore() bool {
	return r.read < len(r.kafka.control) && (r.kafka.control[r.read].txn == nil || r.kafka.control[r.read].txn.controlMarked)
}

func (r *controlReader) follow() {
	s := r.kafka.sim
	for s.await(r.hasMore) == nil && s.sleep(10) == nil {
		r.ctl = r.ctl.Clone()
		for r.hasMore() {
			entry := r.kafka.control[r.read]
			if r.read++; entry.txn == nil || entry.txn.committed {
				s.ok(r.ctl.Apply(entry.Record))
			}
			if s.random.IntN(8) == 0 {
				break // a fetch can end inside a transaction
			}
		}
	}
}
