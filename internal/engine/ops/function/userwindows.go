package function

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/window"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// A key's three timers. Sweeping is a call of its own, which follows closing
// since its name is spelt later, so a window that fails to close is still freed.
// The last only tells a drain how far to go.
const closeTimer, sweepTimer, lastTimer = "close", "sweep", "last"

func (f *Function) checkWindow(in op.Edge, report op.Reporter) {
	f.Window.Check(in, report)
	if f.Window.Updates {
		report.Errorf("a function sees each window once, when it closes: remove Updates")
	}
	if f.Window.Amend != 0 {
		report.Errorf("a function sees each window once, when it closes: remove Amend, or use an aggregate")
	}
}

// windowCall places the rows of a function's batch in time.
type windowCall struct {
	*window.Assigner
	time op.Time
	// firsts and lasts are each row's span, or the bounds of a session of that row alone.
	firsts, lasts []int64
	order         *columnar.Column
}

// admit returns the rows that are in time, and places them.
func (w *windowCall) admit(in *op.Batch) (*op.Batch, error) {
	in, spans, err := w.Admit(in)
	if err != nil {
		return nil, err
	}
	w.firsts, w.lasts, w.order = spans[0].Ints, spans[1].Ints, in.Column(op.OrderColumn)
	return in, nil
}

// span is the ends of the first and last windows that a pane is in, or a session's bounds.
type span struct{ first, last int64 }

func (s span) spell() []byte {
	return keyed.AppendInt(keyed.AppendInt(make([]byte, 0, 64), s.first), s.last)
}

func readSpan(spelt []byte) (s span, rest []byte) {
	s.first, rest = keyed.ReadInt(spelt)
	s.last, rest = keyed.ReadInt(rest)
	return s, rest
}

type userPane[Acc any] struct {
	rows  int64
	total Acc
}

// UserWindows keeps the open windows of a user's function, as state and timers
// of its node. As in a built-in aggregate, a row is added to one pane.
type UserWindows[In, Acc any] struct {
	// add is nil when there is no total, and rows when they are not kept.
	add   func(*Acc, In) error
	merge func(*Acc, Acc) error
	panes *scope.State[userPane[Acc]]
	rows  *scope.State[In]
}

// NewUserWindows gives a function the state that its windows need.
func NewUserWindows[In, Acc any](f *Function, add func(*Acc, In) error, merge func(*Acc, Acc) error, keepRows bool) *UserWindows[In, Acc] {
	total, fields, err := scope.CodecOf[Acc]("value", nil)
	u := &UserWindows[In, Acc]{add: add, merge: merge, panes: &scope.State[userPane[Acc]]{
		Declaration: scope.Declaration{
			Name: "totals", Kind: "a total by pane", SubKey: op.SpanSchema, Err: err,
			Values: append(columnar.Schema{{Name: "__rows", Type: op.Int64Type}}, prefixed(op.TotalField, fields)...),
		},
		Codec: scope.Codec[userPane[Acc]]{
			Write: func(from *userPane[Acc], to []*columnar.Column) error {
				to[0].Ints = append(to[0].Ints, from.rows)
				return total.Write(&from.total, to[1:])
			},
			Read: func(from []*columnar.Column, to *userPane[Acc]) error {
				to.rows = from[0].Ints[0]
				return total.Read(from[1:], &to.total)
			},
		},
	}}
	f.States = append(f.States, &u.panes.Declaration)
	if keepRows {
		u.panes.Kind += ", with its rows"
		u.rows = &scope.State[In]{Declaration: scope.Declaration{Name: "rows", Kind: "rows by pane", SubKey: slices.Concat(op.SpanSchema, op.SerialSchema, op.OrderSchema)}}
		u.rows.Codec, fields, u.rows.Err = scope.CodecOf[In]("value", nil)
		u.rows.Values, f.States = prefixed("row.", fields), append(f.States, &u.rows.Declaration)
	}
	if add == nil {
		u.panes.Kind = "rows by pane"
	}
	// A total may keep what its row points to, and a later call must not change the kept row through it.
	f.EventTimers, f.AsTheyArrive, f.singly = true, true, keepRows && add != nil
	return u
}

func prefixed(prefix string, fields columnar.Schema) (named columnar.Schema) {
	for _, f := range fields {
		named = append(named, columnar.Field{Name: prefix + f.Name, Type: f.Type})
	}
	return named
}

// open returns the key's panes, in order.
func (u *UserWindows[In, Acc]) open(call *Call) (spans []span) {
	u.panes.SubKeys(call.Scope, func(spelt []byte) {
		s, _ := readSpan(spelt)
		spans = append(spans, s)
	})
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.last, b.last), cmp.Compare(a.first, b.first)) })
	return slices.DeleteFunc(spans, func(s span) bool { return !u.pane(call, s).Present })
}

func (u *UserWindows[In, Acc]) pane(call *Call, s span) *scope.Entry[userPane[Acc]] {
	return u.panes.Entry(call.Scope, s.spell())
}

// Row adds the row with that index in the function's batch.
func (u *UserWindows[In, Acc]) Row(call *Call, row In, index int) (err error) {
	w := call.window
	own := span{w.firsts[index], w.lasts[index]}
	home := own
	var value userPane[Acc]
	if w.Session > 0 {
		if home, value, err = u.joinSessions(call, own); err != nil {
			return err
		}
	}
	pane := u.pane(call, home)
	if !pane.Present {
		pane.Assign(value, true)
		u.schedule(call, w.time.Fired())
	}
	pane.Tracked = true
	pane.Value.rows++
	if u.rows != nil {
		key := keyed.AppendInt(own.spell(), pane.Value.rows)
		if w.order != nil {
			key = keyed.AppendKey(key, []*columnar.Column{w.order}, index)
		} else {
			key = append(key, 0)
		}
		u.rows.Entry(call.Scope, key).Assign(row, true)
	}
	if u.add == nil {
		return nil
	}
	return u.add(&pane.Value.total, row)
}

// joinSessions removes the sessions that a row reaches, and returns them as one.
func (u *UserWindows[In, Acc]) joinSessions(call *Call, row span) (joined span, value userPane[Acc], err error) {
	joined = row
	for _, s := range u.open(call) {
		if s.first < row.last && row.first < s.last && err == nil {
			pane := u.pane(call, s)
			joined, err = span{min(joined.first, s.first), max(joined.last, s.last)}, u.fold(&value, pane.Value)
			pane.Assign(userPane[Acc]{}, false)
		}
	}
	return joined, value, err
}

func (u *UserWindows[In, Acc]) fold(into *userPane[Acc], next userPane[Acc]) error {
	into.rows += next.rows
	if into.rows == next.rows || u.add == nil {
		into.total = next.total
		return nil
	}
	return u.merge(&into.total, next.total)
}

// schedule sets the key's timers for its first window that ends after a time.
func (u *UserWindows[In, Acc]) schedule(call *Call, after int64) {
	w, next, last := call.window, eventtime.Forever, eventtime.Never
	for _, s := range u.open(call) {
		last = s.last
		if w.Session > 0 {
			next = min(next, s.last)
		} else {
			next = min(next, w.NextEnd(s.first, after))
		}
	}
	if last != eventtime.Never {
		call.SetTimer(closeTimer, next, scope.EventClock)
		call.SetTimer(sweepTimer, next, scope.EventClock)
		call.SetTimer(lastTimer, last, scope.EventClock)
	}
}

// Timer calls result if the timer closes a window.
func (u *UserWindows[In, Acc]) Timer(call *Call, timer scope.Timer, result func(start, end int64, total Acc, rows []In) error) error {
	switch timer.Name {
	case sweepTimer:
		u.sweep(call, timer.At)
	case closeTimer:
		w, end := call.window, timer.At
		start, whole := w.StartOf(end), userPane[Acc]{}
		for _, s := range u.open(call) {
			if !w.closes(s, end) {
				continue
			}
			if w.Session > 0 {
				start = s.first
			}
			if err := u.fold(&whole, u.pane(call, s).Value); err != nil {
				return err
			}
		}
		var rows []In
		for _, row := range u.kept(call, func(s span) bool { return w.closes(s, end) }) {
			rows = append(rows, row.Value)
		}
		return result(start, end, whole.total, rows)
	}
	return nil
}

// closes reports whether a pane or a row is in the earliest open window, which has that end.
func (w *windowCall) closes(s span, end int64) bool {
	if w.Session > 0 {
		return s.last <= end
	}
	return s.first <= end
}

func (u *UserWindows[In, Acc]) sweep(call *Call, end int64) {
	var none In
	for _, row := range u.kept(call, func(s span) bool { return s.last <= end }) {
		row.Assign(none, false)
	}
	for _, s := range u.open(call) {
		if s.last <= end {
			u.pane(call, s).Assign(userPane[Acc]{}, false)
		}
	}
	u.schedule(call, end)
}

// kept returns some of the key's rows, in the order that first and last go by.
func (u *UserWindows[In, Acc]) kept(call *Call, wanted func(span) bool) (rows []*scope.Entry[In]) {
	if u.rows == nil {
		return nil
	}
	type place struct {
		key, order []byte
		span
		serial int64
	}
	var places []place
	order := []*columnar.Column{columnar.NewColumn(op.BytesType)}
	u.rows.SubKeys(call.Scope, func(spelt []byte) {
		if s, rest := readSpan(spelt); wanted(s) {
			serial, rest := keyed.ReadInt(rest)
			keyed.ReadKey(rest, order)
			places = append(places, place{slices.Clone(spelt), order[0].Bytes(len(places)), s, serial})
		}
	})
	slices.SortFunc(places, func(a, b place) int {
		return cmp.Or(bytes.Compare(a.order, b.order), cmp.Compare(a.last, b.last), cmp.Compare(a.serial, b.serial))
	})
	for _, p := range places {
		rows = append(rows, u.rows.Entry(call.Scope, p.key))
	}
	return rows
}
