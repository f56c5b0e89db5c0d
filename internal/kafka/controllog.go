package kafka

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/kafka/kafkabatch"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// BarrierTopic is where barrier-aware brokers publish their cuts.
const BarrierTopic = "__barrier_state"

// ControlLog follows a job's control topic, and a broker's cuts if asked to.
type ControlLog struct {
	cluster *Cluster
	client  *kgo.Client
	topic   string
	read    Partitions
	// follows accepts the brokers' cuts that are meant for this job.
	follows func(barrier.Cut) bool
	state   atomic.Pointer[logState]
	done    chan struct{}
}

// logState never changes. Its channel closes when the next one is there.
type logState struct {
	control  *control.State
	next     barrier.Offsets
	err      error
	replaced chan struct{}
}

// FollowControl starts reading the topics, the control topic and perhaps BarrierTopic.
func (c *Cluster) FollowControl(topic string, topics map[string]protocol.Topic, follows func(barrier.Cut) bool) (*ControlLog, error) {
	l := &ControlLog{cluster: c, topic: topic, read: AllOf(topics), follows: follows, done: make(chan struct{})}
	starts := map[string]map[int32]kgo.Offset{}
	for topic, partitions := range l.read {
		starts[topic] = map[int32]kgo.Offset{}
		for _, partition := range partitions {
			starts[topic][partition] = kgo.NewOffset().AtStart()
		}
	}
	var err error
	l.client, err = c.newClient(kgo.ConsumePartitions(starts), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.WithDecompressor(kafkabatch.Decompressor{}),
		kgo.KeepControlRecords(), kgo.FetchMinBytes(1), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	l.state.Store(&logState{control: control.New(c.group), replaced: make(chan struct{})})
	go l.follow()
	return l, nil
}

// Close stops reading.
func (l *ControlLog) Close() {
	l.client.Close()
	<-l.done
}

func (l *ControlLog) follow() {
	defer close(l.done)
	for {
		fetches := l.client.PollFetches(context.Background())
		if fetches.IsClientClosed() {
			return
		}
		old := l.state.Load()
		state := &logState{control: old.control.Clone(), next: barrier.Offsets{}, replaced: make(chan struct{})}
		for topic, offsets := range old.next {
			state.next[topic] = maps.Clone(offsets)
		}
		fetches.EachError(func(topic string, _ int32, err error) {
			if err = failure(err, "reading topic %q", topic); fatal.Is(err) {
				state.err = err
			} else {
				l.cluster.logger.Warn("retrying", zap.Error(err))
			}
		})
		fetches.EachRecord(func(r *kgo.Record) {
			if state.err == nil && !r.Attrs.IsControl() {
				state.err = l.apply(state.control, r)
			}
			state.next.Set(r.Topic, r.Partition, r.Offset+1)
		})
		l.state.Store(state)
		close(old.replaced)
		if state.err != nil {
			return
		}
	}
}

func (l *ControlLog) apply(to *control.State, r *kgo.Record) (err error) {
	if r.Topic == l.topic {
		err = to.Apply(control.Record{Key: r.Key, Value: r.Value})
	} else if cut, ok, decodeErr := barrier.DecodeCut(r.Key, r.Value); ok && cut.Complete && l.follows(cut) {
		to.Follow(cut)
	} else {
		err = decodeErr
	}
	if err != nil {
		return fatal.Errorf("offset %d of topic %q is not a record that this job understands: %w", r.Offset, r.Topic, err)
	}
	return nil
}

// State returns the control state as far as it has been read.
func (l *ControlLog) State() *control.State { return l.state.Load().control }

// Changed returns a channel that closes when View next changes.
func (l *ControlLog) Changed() <-chan struct{} { return l.state.Load().replaced }

// Await waits for a view that satisfies done, and returns it.
func (l *ControlLog) Await(ctx context.Context, done func(*control.State) bool) (*control.State, error) {
	return l.await(ctx, func(s *logState) bool { return done(s.control) })
}

func (l *ControlLog) await(ctx context.Context, done func(*logState) bool) (*control.State, error) {
	for {
		state := l.state.Load()
		if state.err != nil || done(state) {
			return state.control, state.err
		}
		select {
		case <-state.replaced:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Sync reads to the very end, not the stable one, and so waits out any
// transaction that a former owner or leader left open.
func (l *ControlLog) Sync(ctx context.Context) error {
	ends, err := l.cluster.List(ctx, l.read, End)
	if err != nil {
		return err
	}
	starts, err := l.cluster.List(ctx, l.read, Start)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 4*requestTimeout+l.cluster.patience)
	defer cancel()
	_, err = l.await(ctx, func(s *logState) bool {
		for topic, partitions := range ends {
			for partition, end := range partitions {
				if max(s.next[topic][partition], starts[topic][partition]) < end {
					return false
				}
			}
		}
		return true
	})
	if err != nil {
		return fmt.Errorf("reading topic %q to its end: %w", l.topic, err)
	}
	return nil
}

// Append writes a record outside any transaction.
func (l *ControlLog) Append(ctx context.Context, r control.Record) error {
	// Only the client can send a record again without repeating it, so it is given the time.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+l.cluster.patience)
	defer cancel()
	// ProduceSync outlasts its context once the record is on the wire.
	sent := make(chan error, 1)
	l.client.Produce(ctx, &kgo.Record{Topic: l.topic, Key: r.Key, Value: r.Value}, func(_ *kgo.Record, err error) { sent <- err })
	select {
	case err := <-sent:
		return failure(err, "writing to topic %q", l.topic)
	case <-ctx.Done():
		return failure(ctx.Err(), "writing to topic %q", l.topic)
	}
}

// VisitControl follows a control topic and waits until it is read to its end, or returns nil if there is none.
func (c *Cluster) VisitControl(ctx context.Context, name string) (*ControlLog, error) {
	topics, err := c.Topics(ctx, name)
	if err != nil || len(topics) == 0 {
		return nil, err
	}
	l, err := c.FollowControl(name, map[string]protocol.Topic{name: {ID: topics[name].ID, Partitions: 1}}, nil)
	if err != nil {
		return nil, err
	}
	if err := l.Sync(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}
