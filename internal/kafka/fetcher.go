package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/protocol"
)

const (
	// fetchWait is short because a partition that is added waits for the fetch in flight.
	fetchWait = 100 * time.Millisecond
	// leaderTrust is how long a leader is believed, since one that is deposed and cut off may never say so.
	leaderTrust = 30 * time.Second
	// warnEvery is how long a partition may fail before the log says so, and then the time between warnings.
	warnEvery = 10 * time.Second
	noLeader  = -1
	// mostAhead bounds the fetches in flight to one leader for partitions with a backlog. The broker answers them in turn, so
	// some partitions work on their answers while the others' are on their way.
	mostAhead = 4
)

// Fetcher reads input partitions into inboxes. It sends its own fetches,
// so that records reach an inbox still compressed; its client only carries them.
type Fetcher struct {
	client *kgo.Client
	// diversion is idle in a span's fetcher, whose callers keep the bytes.
	diversion diversion
	logger    *zap.Logger
	// wake tells Run that an inbox has room, or that wanted has changed.
	wake chan struct{}

	mu sync.Mutex
	// wanted holds the readings to change. Nil stops reading the partition.
	wanted map[barrier.Partition]*reading

	// The rest belongs to the goroutine in Run, as does every reading.
	readings map[barrier.Partition]*reading
	// asking counts the questions in flight.
	asking   map[lane]int
	lookedUp time.Time
	// These are the client's limits on an answer, and on each partition in it.
	answerBytes, partitionBytes int32
	// answers carries what to do with each reply.
	answers  chan func() error
	requests sync.WaitGroup
}

// lane is a leader's partitions with a backlog, or its others, which share one fetch. Those with noLeader share a look-up.
type lane struct {
	leader  int32
	backlog bool
}

// reading is a position in a partition. Each has an inbox of its own, so no record from before a seek can follow it.
type reading struct {
	inbox  *Inbox
	offset int64
	// end is 0 unless the reading is a span's.
	end int64
	// wholeUntil is the offset below which a record that compaction has removed is an error.
	wholeUntil int64
	// resumed says that offsetEpoch was stored, and nothing has been read since.
	resumed bool
	// offsetEpoch is the leader epoch of the last batch read, by which a new leader tells whether it has that batch.
	offsetEpoch         int32
	topicID             [16]byte
	leader, leaderEpoch int32
	locatedAt           time.Time
	// dry says that it has nothing to fetch at once, and backlog that its last answer had no room for all.
	dry, backlog bool
	// asked says that it is in a question in flight.
	asked bool
	// failure is the latest since a good answer. failingSince is the time of the first, and restarts at each warning.
	failure      error
	failingSince time.Time
}

func newReading(inbox *Inbox, offset int64) *reading {
	return &reading{inbox: inbox, offset: offset, offsetEpoch: -1, leader: noLeader}
}

// SmallFetches is for a member that is short of memory.
func SmallFetches() kgo.Opt { return kgo.FetchMaxPartitionBytes(256 << 10) }

// NewFetcher returns a fetcher that reads nothing yet.
func (c *Cluster) NewFetcher(options ...kgo.Opt) (*Fetcher, error) {
	f := &Fetcher{
		logger: c.logger, wake: make(chan struct{}, 1), wanted: map[barrier.Partition]*reading{},
		readings: map[barrier.Partition]*reading{}, asking: map[lane]int{}, answers: make(chan func() error),
	}
	var err error
	f.client, err = c.newClient(slices.Concat(options, f.diversion.options(c.client))...)
	return f, err
}

// Close ends the client.
func (f *Fetcher) Close() { f.client.Close() }

// Read reads a partition from a position, in place of any earlier reading of it.
// It signals arrived, without blocking, whenever the inbox gains records.
func (f *Fetcher) Read(from barrier.Partition, at protocol.Resumption, arrived chan<- struct{}) *Inbox {
	inbox := &Inbox{from: from, arrived: arrived, drained: f.wake}
	r := newReading(inbox, at.Offset)
	r.offsetEpoch, r.wholeUntil, r.resumed = at.LeaderEpoch, at.WholeUntil, true
	f.want(from, r)
	return inbox
}

// Stop stops reading a partition.
func (f *Fetcher) Stop(from barrier.Partition) { f.want(from, nil) }

func (f *Fetcher) want(from barrier.Partition, r *reading) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wanted[from] = r
	Signal(f.wake)
}

// Run fetches until the context ends or a partition cannot be read.
func (f *Fetcher) Run(ctx context.Context) error {
	defer f.requests.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tick := time.NewTicker(fetchWait)
	defer tick.Stop()
	for due := true; ctx.Err() == nil; {
		f.takeWanted()
		f.ask(ctx, due)
		due = false
		select {
		case apply := <-f.answers:
			f.takeWanted()
			if err := apply(); err != nil && ctx.Err() == nil {
				return err
			}
		case <-f.wake:
		case <-tick.C:
			due = true
		case <-ctx.Done():
		}
	}
	return nil
}

func (f *Fetcher) takeWanted() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for from, r := range f.wanted {
		f.readings[from] = r
		if r == nil {
			delete(f.readings, from)
		}
	}
	clear(f.wanted)
}

// ask sends fetches for the partitions with room. While some have a backlog or no room, the broker must
// not wait for the dry ones, or an idle partition would starve a busy one. They are then asked when due.
func (f *Fetcher) ask(ctx context.Context, due bool) {
	ready, backlogs, anyBusy := map[lane][]*reading{}, map[int32]int{}, map[int32]bool{}
	for _, r := range f.readings { // in random order, so that none is always last, or cut off by the limit on an answer
		in, isFull := lane{r.leader, r.backlog && r.leader != noLeader}, r.inbox.isFull()
		if in.backlog {
			backlogs[r.leader]++
		}
		if in.backlog || isFull {
			anyBusy[r.leader] = true
		}
		if !r.asked && !isFull {
			ready[in] = append(ready[in], r)
		}
	}
	for in, readings := range ready {
		switch {
		case in.backlog:
			for share := range slices.Chunk(readings, (backlogs[in.leader]+mostAhead-1)/mostAhead) {
				if f.asking[in] < mostAhead {
					f.send(ctx, in, share, f.fetch(in.leader, share, 0))
				}
			}
		case f.asking[in] > 0:
		case in.leader == noLeader:
			if time.Since(f.lookedUp) >= fetchWait {
				f.lookedUp = time.Now()
				f.send(ctx, in, readings, f.lookUp(readings))
			}
		case !anyBusy[in.leader]:
			f.send(ctx, in, readings, f.fetch(in.leader, readings, fetchWait))
		case due || slices.ContainsFunc(readings, func(r *reading) bool { return !r.dry }):
			f.send(ctx, in, readings, f.fetch(in.leader, readings, 0))
		}
	}
}

// A question talks to a broker on a goroutine of its own, and returns what the goroutine in Run must do with the reply.
type question func(context.Context) (apply func() error)

func (f *Fetcher) send(ctx context.Context, in lane, readings []*reading, ask question) {
	note := func(change int) {
		f.asking[in] += change
		for _, r := range readings {
			r.asked = change > 0
		}
	}
	note(+1)
	f.requests.Go(func() {
		apply := ask(ctx)
		select {
		case f.answers <- func() error { note(-1); return apply() }:
		case <-ctx.Done():
		}
	})
}
