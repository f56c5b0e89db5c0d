package topology

import (
	"slices"
	"time"

	joinop "github.com/varve-stream/varve/internal/engine/ops/join"
)

// JoinType says which rows without a match a join keeps.
type JoinType uint8

// The types of join.
const (
	Inner = JoinType(joinop.Inner)
	Left  = JoinType(joinop.Left)
	Right = JoinType(joinop.Right)
	Full  = JoinType(joinop.Full)
)

// Join says how two streams or tables are joined. A null key matches nothing.
type Join struct {
	By   []string
	Type JoinType
	// Within pairs rows whose times are at most this far apart. Zero pairs only equal times.
	Within time.Duration
	// AsOf, in place of Within, gives each left row the newest right row at or
	// before its time. A tombstone on the right ends that.
	AsOf bool
	// Tables, in place of Within, joins all the rows of both inputs, and follows changes on either side.
	Tables bool
	// Lookup, in place of Within, gives each left row the right table's current rows, at once and for good.
	Lookup bool
	// Copartitioned is a promise that both inputs place keys alike. It saves the repartition, in a join by time.
	Copartitioned bool
}

// Join adds a node that emits this stream's columns, then the right one's others.
func (s Stream) Join(name string, right Stream, join Join) Stream {
	if s.builder == nil {
		return s
	}
	step := &joinop.Join{By: slices.Clone(join.By), Type: joinop.Type(join.Type), AsOf: join.AsOf, Tables: join.Tables, Lookup: join.Lookup, Copartitioned: join.Copartitioned}
	if !join.AsOf && !join.Tables && !join.Lookup || join.Within != 0 {
		step.Within = &join.Within
	}
	return s.builder.add(name, step, s, right)
}
