// Package op is the contract between the engine and a kind of node. A node declares what it is, once, in Props.
// The compiler, the catalog, queries, imports, rescales and paging read that, and know no kind of node.
package op

import "github.com/varve-stream/varve/internal/state/keyed"

// Step is what a node does. The compiler calls Plan going down the graph and Needs going up it, on a copy
// of the step that Plan may write to. Open is then called once for each partition, from any goroutine.
type Step interface {
	Kind() Kind
	// Plan checks the step against its inputs, and declares what it is.
	// After a problem it may return no columns, and the nodes behind it are then left unchecked.
	Plan(in []Edge, report Reporter) Props
	// Needs returns the input columns that the wanted output columns take.
	Needs(wanted Names) Names
	Open(*Context) (Operator, error)
}

// Kind is what is known of a step before its inputs are.
type Kind struct {
	// Name is the step's key in a pipeline file. That of a node with state is stored.
	Name   string
	Inputs Arity
	// Pure says that it is of no use unless a node reads it, and Sink that no node can.
	Pure, Sink bool
}

// Arity is how many nodes a step reads.
type Arity uint8

// The arities.
const (
	OneInput Arity = iota
	NoInputs
	TwoInputs
	ManyInputs
	// OwnInputs is for a Composer.
	OwnInputs
)

// Operator is a step at work in one partition, for one goroutine at a time. After an error it is dropped.
// What its step declares may ask for more methods, and a partition does not open without them.
type Operator interface {
	// Push takes rows from the input with that index. A source is given nil, and takes its context's Records.
	Push(input int, in *Batch) error
	// Flush emits what is held back until the commit, and brings the tables up to date.
	Flush() error
}

// NoFlush is embedded by an operator that holds nothing back.
type NoFlush struct{}

// Flush does nothing.
func (NoFlush) Flush() error { return nil }

// Timed is the operator of a node that waits for event time or processing time.
type Timed interface {
	// Fire does what is due at or before a time, in steps. If it stops early it is called again, perhaps after a
	// commit or a load, and is given no rows in between. So its tables must say what is left to do.
	Fire(upTo int64) (done bool, err error)
	// NextDue is no later than its first work, or Forever.
	NextDue() int64
	// LastDue is the time at which it would have nothing left open, or Never.
	LastDue() int64
}

// Ticker is the operator of a node that declares Ticks. Tick is Fire by the wall clock.
type Ticker interface {
	Tick(now int64) (done bool, err error)
}

// Expirer is the operator of a node that declares Expires. It reports whether Flush has state to expire.
type Expirer interface{ HasExpired(now int64) bool }

// Multiplier is the operator of a node that declares FansOut. FanOut bounds what its next row gives.
type Multiplier interface{ FanOut() int }

// Expander is the operator of a node that declares Expands.
type Expander interface {
	// Expand emits up to most rows from a cursor on, moves the cursor past them, and returns their count and size.
	Expand(in *Batch, at *Cursor, most int) (count, bytes int, err error)
}

// Spreader is the operator of a node that declares Spreads. What its Flush leaves is done in steps, among which there
// may be commits and loads. So its tables must say what is left, in rows with the dues FiresAt(0).
type Spreader interface {
	HasMore() bool
	// Spread brings up to most rows up to date, and emits those that differ.
	Spread(most int) (rows int, err error)
}

// PartFetcher is an operator that keeps a key's rows in parts (see keyed.PartField). It is given its pager, if it has one.
type PartFetcher interface{ UsePager(*keyed.Pager) }

// Cursor is a row of a batch from some input, and how many rows it has given.
type Cursor struct {
	Input int `json:"input,omitempty"`
	Row   int `json:"row,omitempty"`
	Given int `json:"given,omitempty"`
	// IsNew says that the row's key was not in the operator's state before the row was begun.
	IsNew bool `json:"new,omitempty"`
}

// NextRow moves the cursor to the start of the next row.
func (c *Cursor) NextRow() { *c = Cursor{Input: c.Input, Row: c.Row + 1} }

// MaxExpandedBytes is how much one batch may give before the rest waits for the next step.
const MaxExpandedBytes = 8 << 20

// Assignment names the result of an expression.
type Assignment struct{ Name, Expression string }
