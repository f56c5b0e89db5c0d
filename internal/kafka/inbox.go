package kafka

import (
	"slices"
	"sync"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/kafka/kafkabatch"
)

const (
	// inboxFetches bounds an inbox: one fetch in use and one ready.
	inboxFetches = 2
	// peekRecords bounds the work done between two chances to commit.
	peekRecords = 2048
)

// Inbox holds one partition's fetched records, for one goroutine to take.
type Inbox struct {
	from    barrier.Partition
	arrived chan<- struct{}
	drained chan<- struct{}

	mu      sync.Mutex
	fetches []heldFetch

	// The unpacker has the first fetch, if it is open. Peeked is what is left of its last read, if there is one.
	unpacker      kafkabatch.Unpacker
	open, hasRead bool
	peeked        []record.In
	next          int64
}

// heldFetch holds its buffer until the last of its records is taken.
type heldFetch struct {
	kafkabatch.Fetched
	buffer *fetchBuffer
}

func (in *Inbox) put(fetched heldFetch) {
	in.mu.Lock()
	in.fetches = append(in.fetches, fetched)
	in.mu.Unlock()
	Signal(in.arrived)
}

func (in *Inbox) isFull() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.fetches) >= inboxFetches
}

// Peek shows the next records, which are valid until Take, and the offset after
// them and any transaction markers. There may be only markers; ok is false when
// there is nothing at all. After an error the inbox is of no further use.
func (in *Inbox) Peek() (records []record.In, next int64, ok bool, err error) {
	if !in.open {
		in.mu.Lock()
		in.open = len(in.fetches) > 0
		if in.open {
			in.unpacker.Fetched = in.fetches[0].Fetched
		}
		in.mu.Unlock()
	}
	if in.open && !in.hasRead {
		if in.peeked, in.next, err = in.unpacker.Read(peekRecords); err != nil {
			return nil, 0, false, readFailure(err, in.from)
		}
		in.hasRead = true
	}
	return in.peeked, in.next, in.hasRead, nil
}

// LeaderEpoch returns that of the records which Peek showed, or -1.
func (in *Inbox) LeaderEpoch() int32 { return in.unpacker.Epoch }

// Take drops the first records that Peek showed. Unless the rest are held, that is all of them.
func (in *Inbox) Take(count int, held bool) {
	in.peeked = in.peeked[count:]
	if held {
		return
	}
	in.peeked, in.hasRead = nil, false
	in.unpacker.Release()
	if in.unpacker.Done() {
		in.mu.Lock()
		in.fetches[0].buffer.release()
		in.open, in.fetches = false, slices.Delete(in.fetches, 0, 1)
		in.mu.Unlock()
		Signal(in.drained)
	}
}

func readFailure(err error, from barrier.Partition) error {
	return failure(err, "reading topic %q, partition %d", from.Topic, from.Partition)
}
