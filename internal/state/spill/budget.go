// Package spill is what state needs to outgrow memory: a budget that partitions
// share, and places on local disk. All that is kept there is a copy.
package spill

import (
	"iter"
	"sync/atomic"
)

// Store is a sorted map on local disk. One goroutine writes it, and any may read.
type Store interface {
	// Get calls found for those of the ascending keys that it has. A value is valid during the call.
	Get(keys [][]byte, found func(at int, value []byte)) error
	// Scan visits, in order, the keys that are at least from and below to, until each returns false.
	Scan(from, to []byte, each func(key, value []byte) bool) error
	// Write takes ascending keys. A nil value deletes.
	Write(entries iter.Seq2[[]byte, []byte]) error
	Close()
}

// Budget is the memory that a member's tables may take.
type Budget struct {
	Limit int64
	// MaxKeyBytes, unless it is zero, bounds one key's state, which is always in memory whole.
	MaxKeyBytes int64
	// Dir is for spools.
	Dir      string
	NewStore func() Store

	used, accounts atomic.Int64
}

// Handle lets a public type carry a budget without showing it.
type Handle struct{ of *Budget }

// NewHandle wraps a budget.
func NewHandle(budget *Budget) Handle { return Handle{budget} }

func (h Handle) budget() *Budget { return h.of }

// Carrier is a public type that embeds Handle.
type Carrier interface{ budget() *Budget }

// Of returns the budget that a value carries, or nil for none.
func Of(c Carrier) *Budget {
	if c == nil {
		return nil
	}
	return c.budget()
}

// SpoolDir is Dir, or empty without a budget, so that spools then stay in memory.
func (b *Budget) SpoolDir() string {
	if b == nil {
		return ""
	}
	return b.Dir
}

// Account is one partition's part of a budget.
type Account struct {
	budget *Budget
	bytes  atomic.Int64
	closed atomic.Bool
}

// Open adds an account, which makes every share smaller until it is closed.
func (b *Budget) Open() *Account {
	b.accounts.Add(1)
	return &Account{budget: b}
}

// Share is what the account may always keep.
func (a *Account) Share() int64 { return a.budget.Limit / max(1, a.budget.accounts.Load()) }

// IsOver records what the partition takes now, and reports whether it must make room.
// It may take more than its share while others leave theirs unused.
func (a *Account) IsOver(bytes int64) bool {
	return !a.closed.Load() && a.budget.used.Add(bytes-a.bytes.Swap(bytes)) > a.budget.Limit && bytes > a.Share()
}

// Close may be called again.
func (a *Account) Close() {
	if !a.closed.Swap(true) {
		a.budget.used.Add(-a.bytes.Swap(0))
		a.budget.accounts.Add(-1)
	}
}
