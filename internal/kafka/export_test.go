package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/protocol"
)

// InboxFetches is the bound on Held.
const InboxFetches = inboxFetches

// Held counts the fetches in an inbox.
func (in *Inbox) Held() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.fetches)
}

// Client is the one that asks the questions.
func (c *Cluster) Client() *kgo.Client { return c.client }

// FetchOffsets lets a test ask once.
var FetchOffsets = (*Cluster).fetchOffsets

// From is an offset of which nothing else is known.
func From(offset int64) protocol.Resumption {
	return protocol.Resumption{Offset: offset, LeaderEpoch: -1}
}

// IsImplicit reports transaction.version 2.
func (t *Transactor) IsImplicit() bool { return t.producer.implicit }
