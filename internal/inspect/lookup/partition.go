// Package lookup answers questions about a node's state: from one partition,
// and from all of them, wherever they are.
package lookup

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
)

// Reader is one partition's state, running or stored.
type Reader interface {
	Read(ctx context.Context, c *catalog.Catalog, tables []string, keys [][]byte, visit catalog.Visit) (catalog.Position, error)
	EachKey(ctx context.Context, c *catalog.Catalog, tables []string, each func([]byte)) error
}

// Question is what one partition is asked.
type Question struct {
	Node      string   `json:"node"`
	Tables    []string `json:"tables"`
	Partition int32    `json:"partition"`
	// Keys are as keyed.AppendKey spells them. Without any, it is for the Limit keys whose ranks come first from Rank on.
	Keys  [][]byte `json:"keys,omitempty"`
	Rank  uint64   `json:"rank,omitempty"`
	Limit int      `json:"limit,omitempty"`
	// From and To, if not nil, keep the windows that start at or after one and before the other.
	From *int64 `json:"from,omitempty"`
	To   *int64 `json:"to,omitempty"`
}

// Answer is some rows, and the input that they are the result of.
type Answer struct {
	// Tables has at most one entry for each name.
	Tables   []Table
	Offsets  barrier.Offsets
	Timeline int64
	// Scanned counts the keys that a scan of one partition went through. Next is the rank to go on from, or 0 at the end.
	Scanned int
	Next    uint64
}

// Table is rows of one of a node's tables.
type Table struct {
	Name string
	Rows *columnar.Batch
}

// Rows counts the rows.
func (a *Answer) Rows() (count int) {
	for _, table := range a.Tables {
		count += table.Rows.Rows
	}
	return count
}

func (a *Answer) add(name string, rows *columnar.Batch, keep func(row int) bool) {
	var chosen []int32
	for row := range rows.Rows {
		if keep == nil || keep(row) {
			chosen = append(chosen, int32(row))
		}
	}
	at := slices.IndexFunc(a.Tables, func(t Table) bool { return t.Name == name })
	if at < 0 {
		at, a.Tables = len(a.Tables), append(a.Tables, Table{name, columnar.NewBatch(rows.Schema)})
	}
	a.Tables[at].Rows.AppendRows(rows, chosen)
}

// Ask puts a question to a partition that is at hand.
func Ask(ctx context.Context, r Reader, c *catalog.Catalog, q Question) (a Answer, err error) {
	if len(q.Keys) == 0 {
		page := page{from: q.Rank, upTo: math.MaxUint64, limit: q.Limit}
		if err := r.EachKey(ctx, c, q.Tables, page.consider); err != nil {
			return a, err
		}
		q.Keys, a.Next = page.end()
		a.Scanned = len(q.Keys)
	}
	at, err := r.Read(ctx, c, q.Tables, q.Keys, func(table string, rows *columnar.Batch) error {
		a.add(table, rows, q.windowFilter(rows))
		if a.Rows() > catalog.MaxExcerptRows {
			return catalog.ErrTooLarge
		}
		return nil
	})
	a.Offsets, a.Timeline = barrier.Offsets{}, at.Timeline
	for topic, offset := range c.Reflects(at) {
		a.Offsets.Set(topic, q.Partition, offset)
	}
	return a, err
}

// windowColumn is what a range of windows goes by.
const windowColumn = "window_start"

// HasWindows reports that a range of windows applies to a table.
func HasWindows(t catalog.TableInfo) bool {
	at := t.Columns.Index(windowColumn)
	return at >= 0 && t.Columns[at].Type.Kind == columnar.Timestamp
}

func (q Question) windowFilter(rows *columnar.Batch) func(row int) bool {
	starts := rows.Column(windowColumn)
	if starts == nil || starts.Type.Kind != columnar.Timestamp {
		return nil
	}
	return func(row int) bool {
		return (q.From == nil || starts.Ints[row] >= *q.From) && (q.To == nil || starts.Ints[row] < *q.To)
	}
}

// page collects the keys whose ranks come first. Ranks, unlike places in a table, are the same after a partition has moved.
type page struct {
	from, upTo uint64
	limit      int
	keys       []ranked
}

type ranked struct {
	rank uint64
	key  []byte
}

func (p *page) consider(key []byte) {
	if rank := catalog.Rank(key); rank >= p.from && rank <= p.upTo {
		p.keys = append(p.keys, ranked{rank, slices.Clone(key)})
		if len(p.keys) > 2*p.limit+1000 {
			p.trim()
		}
	}
}

// trim never parts two keys with one rank.
func (p *page) trim() {
	order := func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), bytes.Compare(a.key, b.key)) }
	slices.SortFunc(p.keys, order)
	p.keys = slices.CompactFunc(p.keys, func(a, b ranked) bool { return order(a, b) == 0 })
	if len(p.keys) > p.limit {
		p.upTo = p.keys[p.limit-1].rank
		p.keys = slices.DeleteFunc(p.keys, func(k ranked) bool { return k.rank > p.upTo })
	}
}

func (p *page) end() (keys [][]byte, next uint64) {
	p.trim()
	for _, k := range p.keys {
		keys = append(keys, k.key)
	}
	return keys, p.upTo + 1
}
