package aggregate

import (
	"cmp"
	"slices"
	"sort"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/engine/ops/window"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// A session's cells: its bounds, and those under which an update last showed it.
var sessionSchema = columnar.Schema{
	{Name: "__start", Type: op.TimestampType}, {Name: "__end", Type: op.TimestampType},
	{Name: "__shown_start", Type: op.TimestampType}, {Name: "__shown_end", Type: op.TimestampType},
}

// sessionOperator is an aggregate over sessions. A session's group is keyed by
// the time of the row that opened it, or that opened one of the sessions merged into it.
type sessionOperator struct {
	*intake
	window                           *op.Window
	gap                              int64
	keyCount                         int
	groups                           *groups
	start, end, shownStart, shownEnd *keyed.Cells
	// open holds each key's sessions in order of time.
	open *buffer.Index
	// closings has an entry for each session, at or before its end. One for a
	// session that is gone is harmless, even if another has taken its id.
	closings timeheap.Heap

	spans      *window.Assigner
	output     *windowOutput
	single     op.Selection
	partial    *op.Batch
	ids, queue []int32
}

func newSessionOperator(a *Aggregate, in *intake) *sessionOperator {
	g := newGroups(a.measures, a.groupKey(), sessionSchema, in.NewTable)
	return &sessionOperator{
		intake: in, window: a.Window, gap: int64(a.Window.Session), keyCount: len(a.key), groups: g,
		start: g.extra[0], end: g.extra[1], shownStart: g.extra[2], shownEnd: g.extra[3],
		open: buffer.NewIndex(a.key), output: newWindowOutput(in.Context, a),
		spans: window.NewAssigner(a.Window, in.Context), partial: op.NewBatch(partialSchema(g.key, a.measures)),
	}
}

func (s *sessionOperator) Push(_ int, in *op.Batch) error {
	in, spans, err := s.spans.Admit(in)
	if err != nil {
		return err
	}
	shaped, err := s.take(in, spans[0])
	if err != nil {
		return err
	}
	s.ids = op.Resize(s.ids, shaped.Rows)
	for row, key := range s.open.Intern(shaped.Columns[:s.keyCount], shaped.Rows) {
		if err := s.place(shaped, row, key); err != nil {
			return err
		}
	}
	return s.into(s.groups, shaped, s.ids)
}

// place finds or opens a row's session, and joins two that the row bridges.
func (s *sessionOperator) place(shaped *op.Batch, row int, key int32) error {
	t, sessions := shaped.Columns[s.keyCount].Ints[row], s.open.RowsOf(key)
	if last := len(sessions) - 1; last >= 0 && t >= s.start.Ints[sessions[last]] && t < s.end.Ints[sessions[last]] {
		id := sessions[last] // as most rows do, it falls inside the latest
		s.groups.table.Touch(id)
		s.ids[row], s.end.Ints[id] = id, max(s.end.Ints[id], t+s.gap)
		return nil
	}
	at := sort.Search(len(sessions), func(i int) bool { return s.end.Ints[sessions[i]] > t })
	reaches := func(i int) bool { return i < len(sessions) && s.start.Ints[sessions[i]] < t+s.gap }
	if !reaches(at) {
		id := s.groups.intern(s.single.Keep(shaped, []int32{int32(row)}))[0]
		s.start.Ints[id], s.start.Valid[id], s.end.Ints[id], s.end.Valid[id] = t, true, t+s.gap, true
		s.open.Insert(key, at, id)
		s.closings.Add(t+s.gap, id)
		s.ids[row] = id
		return nil
	}
	id := sessions[at]
	s.groups.table.Touch(id)
	s.ids[row], s.start.Ints[id], s.end.Ints[id] = id, min(s.start.Ints[id], t), max(s.end.Ints[id], t+s.gap)
	if !reaches(at + 1) {
		return nil
	}
	return s.join(id, sessions[at+1], s.ids[:row+1])
}

// join merges a session with the one after it, and redirects the rows that were placed in either.
func (s *sessionOperator) join(id, later int32, placed []int32) error {
	s.groups.table.Touch(later)
	s.end.Ints[id] = s.end.Ints[later]
	if s.groups.tradeToMerge(id, later) {
		id, later = later, id
	}
	for row, session := range placed {
		if session == later {
			placed[row] = id
		}
	}
	if err := s.Reject(s.partial, s.groups.fold(s.groups.export(s.partial, []int32{later}), []int32{id}, true)); err != nil {
		return err
	}
	s.end.Ints[later] = eventtime.Never // so that what was shown of it is taken back
	err := s.retract([]int32{later})
	s.open.Remove(later)
	s.groups.remove(later)
	return err
}

// retract sends tombstones for those of the sessions that an update has shown under other bounds.
func (s *sessionOperator) retract(sessions []int32) error {
	if !s.window.Updates {
		return nil
	}
	moved := slices.DeleteFunc(slices.Clone(sessions), func(id int32) bool {
		return !s.shownEnd.Valid[id] || s.shownStart.Ints[id] == s.start.Ints[id] && s.shownEnd.Ints[id] == s.end.Ints[id]
	})
	out := s.output.of(s.groups, moved, func(row int) (int64, int64) { return s.shownStart.Ints[moved[row]], s.shownEnd.Ints[moved[row]] })
	out.Deleted = slices.Repeat([]bool{true}, len(moved))
	return s.output.send(false)
}

func (s *sessionOperator) results(ids []int32) *op.Batch {
	return s.output.of(s.groups, ids, func(row int) (int64, int64) { return s.start.Ints[ids[row]], s.end.Ints[ids[row]] })
}

func (s *sessionOperator) send(sessions []int32, final bool) error {
	for ids := range slices.Chunk(sessions, op.BatchRows) {
		if err := s.retract(ids); err != nil {
			return err
		}
		s.results(ids)
		if err := s.output.send(final); err != nil {
			return err
		}
	}
	return nil
}

func (s *sessionOperator) Fire(upTo int64) (done bool, err error) {
	if len(s.queue) == 0 {
		s.enqueue(upTo)
	}
	return s.WorkThrough(&s.queue, func(ids []int32) error {
		err := s.send(ids, true)
		for _, id := range ids {
			s.open.Remove(id)
		}
		s.groups.remove(ids...)
		return err
	})
}

// enqueue finds the sessions that have ended, in order.
func (s *sessionOperator) enqueue(upTo int64) {
	for id := range s.closings.Due(upTo) {
		switch {
		case !s.groups.table.IsLive(id):
		case s.end.Ints[id] > upTo:
			s.closings.Add(s.end.Ints[id], id)
		default:
			s.queue = append(s.queue, id)
		}
	}
	slices.SortFunc(s.queue, func(a, b int32) int { return cmp.Or(cmp.Compare(s.end.Ints[a], s.end.Ints[b]), cmp.Compare(a, b)) })
	s.queue = slices.Compact(s.queue)
}

func (s *sessionOperator) NextDue() int64 { return s.closings.Next() }

func (s *sessionOperator) LastDue() int64 {
	latest := eventtime.Never
	for ids := range s.groups.table.All(op.BatchRows) {
		for _, id := range ids {
			latest = max(latest, s.end.Ints[id])
		}
	}
	return latest
}

func (s *sessionOperator) Flush() error {
	if !s.window.Updates {
		return nil
	}
	changed := slices.DeleteFunc(slices.Clone(s.groups.table.Changed()), func(id int32) bool { return !s.groups.table.IsLive(id) })
	err := s.send(changed, false)
	for _, id := range changed {
		s.shownStart.Ints[id], s.shownStart.Valid[id] = s.start.Ints[id], true
		s.shownEnd.Ints[id], s.shownEnd.Valid[id] = s.end.Ints[id], true
	}
	return err
}

func (s *sessionOperator) Forget() {
	s.groups.Forget()
	s.open.Reset()
	s.closings, s.queue = timeheap.Heap{}, nil
}

func (s *sessionOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	return s.groups.Dues(table, func(id int32) keyed.Dues { return op.FiresAt(s.end.Ints[id]) })
}

func (s *sessionOperator) Index(rows func(*keyed.Table) []int32) {
	s.groups.Index(rows)
	key := columnar.NewBatch(s.groups.key)
	for ids := range slices.Chunk(rows(s.groups.table), op.BatchRows) {
		key.Truncate(0)
		s.groups.table.GatherKeys(key.Columns, ids)
		for row, owner := range s.open.Intern(key.Columns[:s.keyCount], len(ids)) {
			id, sessions := ids[row], s.open.RowsOf(owner)
			s.open.Insert(owner, sort.Search(len(sessions), func(i int) bool { return s.end.Ints[sessions[i]] > s.end.Ints[id] }), id)
			s.closings.Add(s.end.Ints[id], id)
		}
	}
}

func (s *sessionOperator) Show(each func(*columnar.Batch) error) error {
	for ids := range s.groups.table.All(op.BatchRows) {
		if err := each(&s.results(ids).Batch); err != nil {
			return err
		}
	}
	return nil
}
