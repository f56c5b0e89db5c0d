package query

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"net/url"
	"strconv"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
)

// ErrNotFound says that a key has no committed row.
var ErrNotFound = errors.New("no such key")

// Node is a node's state, or a part of it. Its methods that narrow it return a new one.
type Node struct {
	client *Client
	name   string
	params url.Values
}

// Node returns all the queryable state of a node, as last committed.
func (c *Client) Node(name string) Node { return Node{c, name, url.Values{}} }

func (n Node) with(name, value string) Node {
	n.params = maps.Collect(maps.All(n.params))
	n.params.Set(name, value)
	return n
}

// State narrows it to one named state.
func (n Node) State(name string) Node { return n.with("state", name) }

// AtEpoch reads a retained epoch in place of the last commit.
func (n Node) AtEpoch(epoch int64) Node { return n.with("epoch", strconv.FormatInt(epoch, 10)) }

// AtPin reads the epoch that is pinned under a name.
func (n Node) AtPin(name string) Node { return n.with("epoch", name) }

// Windows keeps the open windows that start at or after from, and before to. A zero time is no bound.
func (n Node) Windows(from, to time.Time) Node {
	for name, bound := range map[string]time.Time{"from": from, "to": to} {
		if !bound.IsZero() {
			n = n.with(name, bound.UTC().Format(time.RFC3339Nano))
		}
	}
	return n
}

// Answer is some committed rows.
type Answer struct {
	// Rows are JSON objects, in no order.
	Rows []json.RawMessage
	// Missing are the places, among the keys of GetMany, of those without a row.
	Missing []int
	// Offsets are the next to be read in the partitions that answered.
	Offsets  barrier.Offsets
	Timeline int64
	// Undone says that the answer is of an epoch that a restore went back past.
	Undone bool
}

func answerOf(a queryapi.Answer) Answer {
	return Answer{a.Rows, a.Missing, a.Offsets, a.Timeline, a.Undone != nil && *a.Undone}
}

// Decode unmarshals the rows into a pointer to a slice.
func (a Answer) Decode(rows any) error {
	array, err := json.Marshal(a.Rows)
	if err != nil {
		return err
	}
	return json.Unmarshal(array, rows)
}

// Get returns the rows of one key, or [ErrNotFound]. The key has a value for each of its columns, and nil for a null.
func (n Node) Get(ctx context.Context, key ...any) (Answer, error) {
	answer, err := n.GetMany(ctx, [][]any{append([]any{}, key...)})
	if err == nil && len(answer.Rows) == 0 {
		err = ErrNotFound
	}
	return answer, err
}

// GetMany returns the rows of up to 1,000 keys.
func (n Node) GetMany(ctx context.Context, keys [][]any) (Answer, error) {
	if len(keys) == 0 {
		return Answer{}, nil
	}
	answer, err := n.ask(ctx, keys)
	return answerOf(answer), err
}

func (n Node) ask(ctx context.Context, keys [][]any) (queryapi.Answer, error) {
	if n.client == nil {
		return queryapi.Answer{}, errors.New("take a Node from Client.Node")
	}
	return n.client.ask(ctx, call{n.name, n.params, keys})
}

// Scan yields every row, a page at a time, and stops after an error. A key that exists
// throughout comes exactly once, even if its partition moves. Only at an epoch are all pages of one moment.
func (n Node) Scan(ctx context.Context) iter.Seq2[Answer, error] {
	return func(yield func(Answer, error) bool) {
		for page, limit := n, 10_000; ; {
			answer, err := page.with("limit", strconv.Itoa(limit)).ask(ctx, nil)
			if errors.As(err, &tooLarge{}) && limit > 1 {
				limit /= 10
				continue
			}
			if !yield(answerOf(answer), err) || err != nil || answer.Next == "" {
				return
			}
			page = page.with("cursor", answer.Next)
		}
	}
}
