package kafka

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/record"
)

const (
	// inboxFetches bounds an inbox: one fetch in use and one ready.
	inboxFetches = 2
	// peekRecords bounds the work done between two chances to commit.
	peekRecords = 2048
)

// Inbox holds one partition's fetched records, for one goroutine to take.
type Inbox struct {
	fetcher *Fetcher
	from    barrier.Partition
	start   int64
	arrived chan<- struct{}

	mu           sync.Mutex
	fetches      [][]*kgo.Record
	held, paused bool

	// The records that Peek last showed, and those that they were made from.
	peeked  []record.In
	headers []record.Header
	backing []*kgo.Record
	next    int64
	taken   int
}

func (in *Inbox) put(records []*kgo.Record) {
	in.mu.Lock()
	in.fetches = append(in.fetches, records)
	in.mu.Unlock()
	Signal(in.arrived)
}

// readyForMore reports that a poll cannot overfill the inbox, pausing it if need be.
func (in *Inbox) readyForMore(impatient bool) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.paused || len(in.fetches) < inboxFetches {
		return true
	}
	if in.paused = in.held || impatient; in.paused {
		in.fetcher.client.PauseFetchPartitions(in.partitions())
	}
	return in.paused
}

func (in *Inbox) resume() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.paused {
		in.paused = false
		in.fetcher.client.ResumeFetchPartitions(in.partitions())
	}
}

func (in *Inbox) partitions() map[string][]int32 {
	return map[string][]int32{in.from.Topic: {in.from.Partition}}
}

// Peek shows the next records, which are valid until Take, and the offset after
// them and any transaction markers. There may be only markers; ok is false when
// there is nothing at all.
func (in *Inbox) Peek() (records []record.In, next int64, ok bool) {
	if in.backing == nil {
		in.mu.Lock()
		if len(in.fetches) > 0 {
			in.backing = in.fetches[0][:min(len(in.fetches[0]), peekRecords)]
		}
		in.mu.Unlock()
		in.convert()
	}
	return in.peeked[in.taken:], in.next, in.backing != nil
}

func (in *Inbox) convert() {
	in.peeked, in.headers, in.taken = in.peeked[:0], in.headers[:0], 0
	for _, r := range in.backing {
		if in.next = r.Offset + 1; r.Attrs.IsControl() {
			continue
		}
		first := len(in.headers)
		for _, h := range r.Headers {
			in.headers = append(in.headers, record.Header(h))
		}
		in.peeked = append(in.peeked, record.In{Key: r.Key, Value: r.Value, Headers: in.headers[first:], Offset: r.Offset, TimestampMs: r.Timestamp.UnixMilli()})
	}
}

// Take drops the first records that Peek showed. Unless the rest are held, that is all of them.
func (in *Inbox) Take(count int, held bool) {
	used := 0
	if in.taken += count; !held {
		for _, r := range in.backing {
			r.Recycle()
		}
		used, in.backing = len(in.backing), nil
	}
	in.mu.Lock()
	in.held, in.fetches[0] = held, in.fetches[0][used:]
	emptied := len(in.fetches[0]) == 0
	if emptied {
		in.fetches = append(in.fetches[:0], in.fetches[1:]...)
	}
	in.mu.Unlock()
	if emptied {
		in.resume()
	}
	if emptied || held {
		Signal(in.fetcher.drained)
	}
}
