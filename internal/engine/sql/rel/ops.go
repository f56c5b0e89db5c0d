package rel

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/over"
)

// Scan reads a node of the job.
type Scan struct {
	Node  string
	Picks []Pick
	// Key, unless nil, tells the rows apart, and EventTime, unless empty, holds their times. Both are the node's own names.
	Key       []string
	EventTime string
	IsTable   bool
}

// Pick is a column of a scan, and the node's name for it.
type Pick struct {
	Column
	From string
}

// OneRow has one row, and no columns.
type OneRow struct{}

// Shared is its input, which several nodes read. No pass moves anything through it, or makes two of it. It has no Outer.
type Shared struct{}

// Filter keeps the rows for which every condition is true. One can guard those after it from failing.
type Filter struct{ Conditions []*Expr }

// Project gives just its items, which may be none.
type Project struct{ Items []Item }

// Join pairs the rows of two inputs, whose columns' names differ. The right may read the left's columns, as with LATERAL.
type Join struct {
	Type JoinType
	On   []*Expr
	// Method is AsOf or Lookup only if the query says so, and no pass moves such a join or puts anything into its right input.
	Method JoinMethod
	// Earliest and Latest, for Within, bound the right row's event time less the left's. On no longer has what they ensure.
	Earliest, Latest time.Duration
}

// JoinType says which rows a join gives. A right join is written as a left one.
type JoinType uint8

// The types of join. Semi and Anti give just the left rows that have a match, or have none.
const (
	Inner JoinType = iota
	Left
	Full
	Semi
	Anti
)

// JoinMethod says which rows a join can pair.
type JoinMethod uint8

// The methods.
const (
	Whole JoinMethod = iota
	Within
	AsOf
	Lookup
)

// Aggregate gives By, and then Measures. With no By and no Window it has one row, even over no input. With no Measures it is DISTINCT.
type Aggregate struct {
	By       []Item
	Measures []Measure
	// Window, if not nil, also groups by the windows of event time, and adds their bounds.
	Window *Windows
}

// Measure is a function of package accumulator. All skip nulls, so FILTER is a CASE in the argument.
type Measure struct {
	Column
	Function string
	// Argument is nil for a count of rows.
	Argument *Expr
	Distinct bool
	Fraction float64
}

// Union is UNION ALL of two or more inputs, whose columns have the same names and types.
type Union struct{}

// Order is one term of an ORDER BY.
type Order struct {
	Expr                   *Expr
	Descending, NullsFirst bool
}

// Top keeps the first Count rows for each value of By, and adds their place from 1 as Rank. It serves LIMIT and DISTINCT ON.
type Top struct {
	By    []*Expr
	Order []Order
	Count int64
	Rank  string
	// Window, if not nil, tumbles, and each value of By has all its rows in one. They are given when that closes.
	Window *op.Window
}

// Over adds the window functions that share a PARTITION BY and an ORDER BY.
type Over struct {
	By    []*Expr
	Order []Order
	Calls []WindowCall
	// InTime says that its input is a stream, and that the order starts with its event time, ascending.
	InTime bool
}

// LooksBack reports that no call needs the rows that come after its own and that one's peers.
func (o Over) LooksBack() bool {
	return over.LookBack(Map(o.Calls, func(c WindowCall) over.Call {
		start, end := over.Bound{Following: c.Frame.Start.Following}, over.Bound{Following: c.Frame.End.Following}
		return over.Call{Function: c.Function, N: c.N, Frame: over.Frame{Start: start, End: end}}
	}))
}

// WindowCall is a Measure over a frame, or one of PostgreSQL's own window functions, by its name there.
type WindowCall struct {
	Measure
	// N is the offset of lag and lead, or the number that ntile and nth_value take. Default is nil or that of lag and lead.
	N       int64
	Default *Expr
	Frame   Frame
}

// Frame is always spelt out, the default one too.
type Frame struct {
	Unit       FrameUnit
	Start, End Bound
}

// FrameUnit is what a frame's offsets count.
type FrameUnit uint8

// The units.
const (
	Rows FrameUnit = iota
	Range
	Groups
)

// Bound is one end of a frame. With neither Unbounded nor an Offset it is the current row.
type Bound struct {
	Unbounded, Following bool
	// Offset is a constant that is not negative: an integer or, for Range, any number or an interval.
	Offset *Expr
}

// Unnest gives each row once for each item of a list, and adds the item and, if Ordinal is not empty, its place from 1.
type Unnest struct {
	List    *Expr
	Item    Column
	Ordinal string
	// KeepsEmpty gives nulls for a list that is empty or null.
	KeepsEmpty bool
}

// Windows gives each row of a stream once for each window that its event time is in, and adds the bounds.
type Windows struct {
	op.Window
	Start, End Column
	// IsImplied, for an Aggregate's, says that each value of By has all its rows in one window.
	IsImplied bool
}

func (s Scan) columns([]*Node) Columns    { return Map(s.Picks, func(p Pick) Column { return p.Column }) }
func (OneRow) columns([]*Node) Columns    { return nil }
func (Shared) columns(in []*Node) Columns { return in[0].Columns }
func (Filter) columns(in []*Node) Columns { return in[0].Columns }
func (Union) columns(in []*Node) Columns  { return in[0].Columns }
func (p Project) columns([]*Node) Columns { return Map(p.Items, Item.Column) }

func (j Join) columns(in []*Node) Columns {
	if j.Type == Semi || j.Type == Anti {
		return in[0].Columns
	}
	return slices.Concat(in[0].Columns, in[1].Columns)
}

func (a Aggregate) columns([]*Node) Columns {
	columns := Map(a.By, Item.Column)
	if a.Window != nil {
		columns = append(columns, a.Window.Start, a.Window.End)
	}
	return append(columns, Map(a.Measures, func(m Measure) Column { return m.Column })...)
}

func (t Top) columns(in []*Node) Columns {
	return slices.Concat(in[0].Columns, Columns{{t.Rank, IntType}})
}

func (o Over) columns(in []*Node) Columns {
	return slices.Concat(in[0].Columns, Map(o.Calls, func(c WindowCall) Column { return c.Column }))
}

func (u Unnest) columns(in []*Node) Columns {
	columns := slices.Concat(in[0].Columns, Columns{u.Item})
	if u.Ordinal != "" {
		columns = append(columns, Column{u.Ordinal, IntType})
	}
	return columns
}

func (w Windows) columns(in []*Node) Columns {
	return slices.Concat(in[0].Columns, Columns{w.Start, w.End})
}

type change = func(*Expr) *Expr

func (s Scan) mapExprs(change) Op       { return s }
func (o OneRow) mapExprs(change) Op     { return o }
func (s Shared) mapExprs(change) Op     { return s }
func (u Union) mapExprs(change) Op      { return u }
func (w Windows) mapExprs(change) Op    { return w }
func (f Filter) mapExprs(to change) Op  { return Filter{Map(f.Conditions, to)} }
func (p Project) mapExprs(to change) Op { return Project{mapItems(p.Items, to)} }

func (j Join) mapExprs(to change) Op {
	j.On = Map(j.On, to)
	return j
}

func (a Aggregate) mapExprs(to change) Op {
	a.By = mapItems(a.By, to)
	a.Measures = Map(a.Measures, func(m Measure) Measure {
		m.Argument = mapOptional(m.Argument, to)
		return m
	})
	return a
}

func (t Top) mapExprs(to change) Op {
	t.By, t.Order = Map(t.By, to), mapOrder(t.Order, to)
	return t
}

func (o Over) mapExprs(to change) Op {
	o.By, o.Order = Map(o.By, to), mapOrder(o.Order, to)
	o.Calls = Map(o.Calls, func(c WindowCall) WindowCall {
		c.Argument, c.Default = mapOptional(c.Argument, to), mapOptional(c.Default, to)
		return c
	})
	return o
}

func (u Unnest) mapExprs(to change) Op {
	u.List = to(u.List)
	return u
}

func mapItems(items []Item, to change) []Item {
	return Map(items, func(i Item) Item { return Item{i.Name, to(i.Expr)} })
}

func mapOrder(order []Order, to change) []Order {
	return Map(order, func(o Order) Order { return Order{to(o.Expr), o.Descending, o.NullsFirst} })
}

func mapOptional(e *Expr, to change) *Expr {
	if e == nil {
		return nil
	}
	return to(e)
}
