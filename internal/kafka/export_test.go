package kafka

import "github.com/twmb/franz-go/pkg/kgo"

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
