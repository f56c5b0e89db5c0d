package aggregate

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/window"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// pane is the groups whose rows are in the windows that end from first to last.
// A row is added to one pane, however many windows overlap.
type pane struct {
	first, last int64
	ids         []int32
}

// paneOperator is an aggregate over tumbling or hopping windows.
type paneOperator struct {
	*intake
	aggregate *Aggregate
	window    *op.Window
	groups    *groups
	spans     *window.Assigner
	output    *windowOutput
	// panes are ordered by last and then first, and are rebuilt by a load.
	panes  []*pane
	recent *pane
	slider *slider // nil for tumbling windows
	// queue holds the groups of the slider's window that are yet to be emitted.
	queue []int32
}

func newPaneOperator(a *Aggregate, in *intake) *paneOperator {
	operator := &paneOperator{
		intake: in, aggregate: a, window: a.Window, groups: newGroups(a.measures, a.groupKey(), nil, in.NewTable),
		spans: window.NewAssigner(a.Window, in.Context), output: newWindowOutput(in.Context, a),
	}
	if a.Window.Hops() {
		operator.slider = newSlider(a, in.Context, operator.groups)
	}
	return operator
}

func (p *paneOperator) Push(_ int, in *op.Batch) error {
	in, spans, err := p.spans.Admit(in)
	if err != nil {
		return err
	}
	shaped, err := p.take(in, spans...)
	if err != nil {
		return err
	}
	before := len(p.groups.table.Changed())
	ids := p.groups.intern(shaped)
	added := p.groups.table.Changed()[before:] // in order of first appearance
	firsts, lasts := shaped.Columns[len(p.aggregate.key)].Ints, shaped.Columns[len(p.aggregate.key)+1].Ints
	for row := 0; len(added) > 0; row++ {
		if ids[row] == added[0] {
			p.file(ids[row], firsts[row], lasts[row])
			added = added[1:]
		}
	}
	return p.into(p.groups, shaped, ids)
}

func (p *paneOperator) file(id int32, first, last int64) {
	if p.recent == nil || p.recent.first != first || p.recent.last != last {
		at, found := slices.BinarySearchFunc(p.panes, 0, func(other *pane, _ int) int {
			return cmp.Or(cmp.Compare(other.last, last), cmp.Compare(other.first, first))
		})
		if !found {
			p.panes = slices.Insert(p.panes, at, &pane{first: first, last: last})
		}
		p.recent = p.panes[at]
	}
	p.recent.ids = append(p.recent.ids, id)
}

func (p *paneOperator) Index(rows func(*keyed.Table) []int32) {
	p.groups.Index(rows)
	spanOf := spanReader(p.groups.table)
	for _, id := range rows(p.groups.table) {
		first, last := spanOf(id)
		p.file(id, first, last)
	}
	if p.slider != nil {
		p.slider.backLeaves = eventtime.Never // its totals lack these keys, so it starts again
	}
}

// spanReader returns what gives the first and last window ends of a group, which end its key.
func spanReader(groups *keyed.Table) func(id int32) (first, last int64) {
	var key []byte
	spanBytes := len(keyed.AppendInt(keyed.AppendInt(nil, 0), 0))
	return func(id int32) (first, last int64) {
		key = groups.AppendKeyOf(key[:0], id)
		first, rest := keyed.ReadInt(key[len(key)-spanBytes:])
		last, _ = keyed.ReadInt(rest)
		return first, last
	}
}

func (p *paneOperator) Forget() {
	p.groups.Forget()
	p.panes, p.recent, p.queue = nil, nil, nil
	if p.slider != nil {
		p.slider = newSlider(p.aggregate, p.Context, p.groups)
	}
}

func (p *paneOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	spanOf := spanReader(p.groups.table)
	return p.groups.Dues(table, func(id int32) keyed.Dues {
		first, _ := spanOf(id)
		return op.FiresAt(p.spans.NextEnd(first, p.Fired()))
	})
}

func (p *paneOperator) LastDue() int64 {
	if len(p.panes) == 0 {
		return eventtime.Never
	}
	return p.panes[len(p.panes)-1].last
}

func (p *paneOperator) NextDue() int64 {
	end, _ := p.nextEnd(p.panes, p.Fired(), nil)
	return end
}

// nextEnd returns the first end after a time of a window that has rows, and the panes in that window.
func (p *paneOperator) nextEnd(panes []*pane, after int64, in []*pane) (end int64, _ []*pane) {
	if p.slider == nil && len(panes) > 0 { // each pane is a window
		return p.spans.NextEnd(panes[0].first, after), append(in, panes[0])
	}
	end, size := eventtime.Forever, int64(p.window.Size)
	for _, pane := range panes {
		if pane.last-size >= end {
			break
		}
		end = min(end, pane.first)
	}
	end = p.spans.NextEnd(end, after)
	for _, pane := range panes {
		if pane.last-size >= end {
			break
		}
		if pane.first <= end {
			in = append(in, pane)
		}
	}
	return end, in
}

func (p *paneOperator) Fire(upTo int64) (done bool, err error) {
	var active []*pane
	// Most calls find nothing due, and must not walk the panes to learn it.
	for end := p.Fired(); len(p.panes) > 0 && (end == eventtime.Never || p.window.EndAfter(end) <= upTo); {
		if end, active = p.nextEnd(p.panes, end, active[:0]); end > upTo {
			break
		}
		if p.slider == nil {
			done, err = p.closeTumbling(active[0], end)
		} else {
			done, err = p.closeHopping(active, end)
		}
		if !done {
			return false, err
		}
		for len(p.panes) > 0 && p.panes[0].last <= end {
			p.groups.remove(p.panes[0].ids...)
			p.panes[0], p.panes, p.recent = nil, p.panes[1:], nil
		}
		p.Reach(end)
	}
	return true, nil
}

func (p *paneOperator) sendFinal(g *groups, ids []int32, end int64) error {
	p.output.ending(g, ids, end)
	return p.output.send(true)
}

// closeTumbling removes the groups as it emits them, so what is stored is what is left to do.
func (p *paneOperator) closeTumbling(only *pane, end int64) (done bool, err error) {
	return p.WorkThrough(&only.ids, func(ids []int32) error {
		defer p.groups.remove(ids...)
		return p.sendFinal(p.groups, ids, end)
	})
}

// closeHopping cannot remove what later windows need. To stop halfway it emits in order of key, and counts.
func (p *paneOperator) closeHopping(active []*pane, end int64) (done bool, err error) {
	shown, total := p.Shown(), p.slider.total
	if len(p.queue) == 0 {
		if p.MustYield() {
			return false, nil
		}
		if _, err := p.slider.window(active, end); err != nil {
			return false, err
		}
		if total.table.Len() <= maxUnsorted && !p.IsPaced() && *shown == 0 {
			err = p.Step(func(int) (int, error) { return 0, p.sendAll(total, end) })
			return err == nil, err
		}
		p.queue = total.table.Live()
		sortByKey(total.table, p.queue)
		p.queue = p.queue[min(*shown, len(p.queue)):]
	}
	done, err = p.WorkThrough(&p.queue, func(ids []int32) error {
		*shown += len(ids)
		return p.sendFinal(total, ids, end)
	})
	if done {
		*shown = 0
	}
	return done, err
}

// maxUnsorted is the most keys of a hopping window that are emitted in one step, which saves sorting them.
const maxUnsorted = 1 << 16

func (p *paneOperator) sendAll(g *groups, end int64) error {
	for ids := range g.table.All(op.BatchRows) {
		if err := p.sendFinal(g, ids, end); err != nil {
			return err
		}
	}
	return nil
}

func sortByKey(table *keyed.Table, ids []int32) {
	var x, y []byte
	slices.SortFunc(ids, func(a, b int32) int {
		x, y = table.AppendKeyOf(x[:0], a), table.AppendKeyOf(y[:0], b)
		return bytes.Compare(x, y)
	})
}
