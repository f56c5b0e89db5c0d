package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/fetchpool"
)

// fetchWait is short because a partition that is added or resumed waits for the fetch in flight.
const fetchWait = 100 * time.Millisecond

// Fetcher reads input partitions into inboxes.
type Fetcher struct {
	client *kgo.Client
	// routes belongs to the goroutine in Run. Changing it only between polls is
	// what keeps records from before a seek out of the inbox that follows it.
	routes  map[barrier.Partition]*Inbox
	drained chan struct{}

	mu sync.Mutex
	// wanted holds the routes to change. Nil stops reading the partition.
	wanted    map[barrier.Partition]*Inbox
	interrupt context.CancelFunc
}

// SmallFetches is for a member that is short of memory. A fetch takes some eight times its size once it is unpacked.
func SmallFetches() kgo.Opt { return kgo.FetchMaxPartitionBytes(256 << 10) }

// NewFetcher returns a fetcher that reads nothing yet.
func (c *Cluster) NewFetcher(options ...kgo.Opt) (*Fetcher, error) {
	client, err := c.newClient(append(options,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(fetchWait),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), fetchpool.Option())...)
	return &Fetcher{
		client: client, routes: map[barrier.Partition]*Inbox{}, wanted: map[barrier.Partition]*Inbox{},
		drained: make(chan struct{}, 1), interrupt: func() {},
	}, err
}

// Close ends the client.
func (f *Fetcher) Close() { f.client.Close() }

// Read reads a partition from an offset, in place of any earlier reading of it.
// It signals arrived, without blocking, whenever the inbox gains records.
func (f *Fetcher) Read(from barrier.Partition, offset int64, arrived chan<- struct{}) *Inbox {
	inbox := &Inbox{fetcher: f, from: from, start: offset, arrived: arrived}
	f.reroute(from, inbox)
	return inbox
}

// Stop stops reading a partition.
func (f *Fetcher) Stop(from barrier.Partition) { f.reroute(from, nil) }

func (f *Fetcher) reroute(from barrier.Partition, to *Inbox) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wanted[from] = to
	f.interrupt()
}

// Run fetches until the context ends or a partition cannot be read.
func (f *Fetcher) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		poll, cancel := context.WithCancel(ctx)
		f.applyRoutes(cancel)
		f.makeRoom(poll)
		fetches := f.client.PollFetches(poll)
		cancel()
		for _, e := range fetches.Errors() {
			if !errors.Is(e.Err, context.Canceled) {
				return failure(e.Err, "reading topic %q, partition %d", e.Topic, e.Partition)
			}
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if inbox := f.routes[barrier.Partition{Topic: p.Topic, Partition: p.Partition}]; inbox != nil && len(p.Records) > 0 {
				inbox.put(p.Records)
			}
		})
	}
	return nil
}

func (f *Fetcher) applyRoutes(interrupt context.CancelFunc) {
	f.mu.Lock()
	wanted := f.wanted
	f.wanted, f.interrupt = map[barrier.Partition]*Inbox{}, interrupt
	f.mu.Unlock()
	removed, added := map[string][]int32{}, map[string]map[int32]kgo.Offset{}
	for from, inbox := range wanted {
		if old := f.routes[from]; old != nil {
			old.resume()
			removed[from.Topic] = append(removed[from.Topic], from.Partition)
			delete(f.routes, from)
		}
		if inbox != nil {
			if added[from.Topic] == nil {
				added[from.Topic] = map[int32]kgo.Offset{}
			}
			f.routes[from], added[from.Topic][from.Partition] = inbox, kgo.NoResetOffset().At(inbox.start)
		}
	}
	if len(removed) > 0 {
		f.client.RemoveConsumePartitions(removed)
	}
	if len(added) > 0 {
		f.client.AddConsumePartitions(added)
	}
}

// makeRoom waits for full inboxes to drain, since pausing a partition throws
// away what was fetched for it. Those that are held or slow are paused, so that
// they do not hold up the others.
func (f *Fetcher) makeRoom(ctx context.Context) {
	patience := time.NewTimer(2 * fetchWait)
	defer patience.Stop()
	impatient := false
	for _, inbox := range f.routes {
		for !inbox.readyForMore(impatient) {
			select {
			case <-f.drained:
			case <-patience.C:
				impatient = true
			case <-ctx.Done():
				impatient = true
			}
		}
	}
}

// Signal wakes whoever waits on a channel of capacity one, without blocking.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
