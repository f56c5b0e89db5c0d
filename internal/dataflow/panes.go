package dataflow

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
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
	window    *Window
	groups    *groups
	spans     *spanner
	overtaken overtaken
	output    *windowOutput
	// panes are ordered by last and then first, and are rebuilt by a load.
	panes  []*pane
	recent *pane
	slider *slider // nil for tumbling windows
	// queue holds the groups of the slider's window that are yet to be emitted.
	queue []int32
}

func newPaneOperator(a *Aggregate, in *intake) *paneOperator {
	op := &paneOperator{
		intake: in, aggregate: a, window: a.Window, groups: newGroups(a.measures, a.groupKey(), nil, in.newTable),
		spans: newSpanner(a.Window), output: newWindowOutput(in.site, len(a.key)),
	}
	if a.Window.hops() {
		op.slider = newSlider(a, in.site, op.groups)
	}
	return op
}

func (p *paneOperator) push(_ int, in *rows) error {
	spans := p.spans.of(in, p.passed(), p.partition.now())
	onTime, err := p.overtaken.admit(p.site, in, spans[1].Ints, plus(p.passed(), 1))
	if err != nil {
		return err
	}
	if onTime != in {
		in, spans = onTime, p.spans.of(onTime, p.passed(), p.partition.now())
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

func (p *paneOperator) index(rows func(*keyed.Table) []int32) {
	p.groups.index(rows)
	spanOf := p.spanReader()
	for _, id := range rows(p.groups.table) {
		first, last := spanOf(id)
		p.file(id, first, last)
	}
	if p.slider != nil {
		p.slider.backLeaves = never // its totals lack these keys, so it starts again
	}
}

// spanReader returns what gives the first and last window ends of a group, which end its key.
func (p *paneOperator) spanReader() func(id int32) (first, last int64) {
	var key []byte
	spanBytes := len(keyed.AppendInt(keyed.AppendInt(nil, 0), 0))
	return func(id int32) (first, last int64) {
		key = p.groups.table.AppendKeyOf(key[:0], id)
		first, rest := keyed.ReadInt(key[len(key)-spanBytes:])
		last, _ = keyed.ReadInt(rest)
		return first, last
	}
}

func (p *paneOperator) forget() {
	p.groups.forget()
	if p.panes, p.recent, p.queue = nil, nil, nil; p.slider != nil {
		p.slider = newSlider(p.aggregate, p.site, p.groups)
	}
}

func (p *paneOperator) dues(table *keyed.Table) func(int32) keyed.Dues {
	spanOf := p.spanReader()
	return p.groups.dues(table, func(id int32) keyed.Dues {
		first, _ := spanOf(id)
		if first <= p.fired {
			first = p.window.endAfter(p.fired)
		}
		return firesAt(first)
	})
}

func (p *paneOperator) lastDue() int64 {
	if len(p.panes) == 0 {
		return p.sendersReach()
	}
	return max(p.panes[len(p.panes)-1].last, p.sendersReach())
}

func (p *paneOperator) nextDue() int64 {
	end, _ := p.nextEnd(p.panes, p.fired, nil)
	return end
}

// nextEnd returns the first end after a time of a window that has rows, and the panes in that window.
func (p *paneOperator) nextEnd(panes []*pane, after int64, in []*pane) (end int64, _ []*pane) {
	end, size := forever, int64(p.window.Size)
	for _, pane := range panes {
		if pane.last-size >= end {
			break
		}
		end = min(end, pane.first)
	}
	if end <= after {
		end = p.window.endAfter(after)
	}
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

func (p *paneOperator) fire(upTo int64) (done bool, err error) {
	var active []*pane
	// Most calls find nothing due, and must not walk the panes to learn it.
	for end := p.fired; len(p.panes) > 0 && (end == never || p.window.endAfter(end) <= upTo); {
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
		if !p.pager.IsDue(fireClock, end) {
			p.fired = end
		}
	}
	return true, nil
}

// A hopping window counts the keys that it has emitted, so it needs them all.
func (p *paneOperator) isSliceable() bool { return p.slider == nil }

func (p *paneOperator) sendFinal(g *groups, ids []int32, end int64) error {
	p.output.of(g, ids, func(int) (int64, int64) { return end - int64(p.window.Size), end })
	return p.output.send(true)
}

// closeTumbling removes the groups as it emits them, so what is stored is what is left to do.
func (p *paneOperator) closeTumbling(only *pane, end int64) (done bool, err error) {
	return p.workThrough(&only.ids, func(ids []int32) error {
		defer p.groups.remove(ids...)
		return p.sendFinal(p.groups, ids, end)
	})
}

// closeHopping cannot remove what later windows need. To stop halfway it emits in order of key, and counts.
func (p *paneOperator) closeHopping(active []*pane, end int64) (done bool, err error) {
	if len(p.queue) == 0 {
		if p.partition.mustYield() {
			return false, nil
		}
		total, err := p.slider.window(active, end)
		if err != nil {
			return false, err
		}
		if p.queue = total.table.Live(); p.pace.isLimited() || p.shown > 0 {
			sortByKey(total.table, p.queue)
			p.queue = p.queue[min(p.shown, len(p.queue)):]
		}
	}
	emit := func(ids []int32) error {
		p.shown += len(ids)
		return p.sendFinal(p.slider.total, ids, end)
	}
	if !p.pace.isLimited() { // unsorted, so it must not stop
		for ids := range slices.Chunk(p.queue, batchRows) {
			if err := emit(ids); err != nil {
				return false, err
			}
		}
		p.queue, p.partition.hasWorked = nil, true
	}
	if done, err = p.workThrough(&p.queue, emit); done {
		p.shown = 0
	}
	return done, err
}

func sortByKey(table *keyed.Table, ids []int32) {
	var x, y []byte
	slices.SortFunc(ids, func(a, b int32) int {
		x, y = table.AppendKeyOf(x[:0], a), table.AppendKeyOf(y[:0], b)
		return bytes.Compare(x, y)
	})
}

// show builds the window that has the given panes and end, calling each for every batch of it.
func (p *paneOperator) show(slider *slider, active []*pane, end int64, each func() error) error {
	g, batches := p.groups, slices.Chunk(active[0].ids, batchRows)
	if slider != nil {
		var err error
		if g, err = slider.window(active, end); err != nil {
			return err
		}
		batches = g.table.All(batchRows)
	}
	for ids := range batches {
		p.output.of(g, ids, func(int) (int64, int64) { return end - int64(p.window.Size), end })
		if err := each(); err != nil {
			return err
		}
	}
	return nil
}

// showOpen is show for every open window of the given panes.
func (p *paneOperator) showOpen(panes []*pane, each func() error) error {
	var slider *slider
	if p.slider != nil {
		slider = newSlider(p.aggregate, nil, p.groups)
	}
	var active []*pane
	for end := p.fired; len(panes) > 0; {
		end, active = p.nextEnd(panes, end, active[:0])
		if err := p.show(slider, active, end, each); err != nil {
			return err
		}
		for len(panes) > 0 && panes[0].last <= end {
			panes = panes[1:]
		}
	}
	return nil
}

func (p *paneOperator) dump(each func(*columnar.Batch) error) error {
	return p.showOpen(p.panes, func() error { return each(&p.output.rows.Batch) })
}

// flush emits, when updates are asked for, the open windows that this commit changed.
func (p *paneOperator) flush() error {
	if !p.window.Updates {
		return nil
	}
	changed := slices.DeleteFunc(slices.Clone(p.groups.table.Changed()), func(id int32) bool { return !p.groups.table.IsLive(id) })
	if p.slider != nil {
		return p.showOpen(p.panesOfKeysIn(changed), func() error { return p.output.send(false) })
	}
	for ids := range slices.Chunk(changed, batchRows) {
		p.output.of(p.groups, ids, func(row int) (int64, int64) {
			return p.output.spanEnd(row) - int64(p.window.Size), p.output.spanEnd(row)
		})
		if err := p.output.send(false); err != nil {
			return err
		}
	}
	return nil
}

// panesOfKeysIn narrows the panes to the keys of the given groups.
func (p *paneOperator) panesOfKeysIn(groups []int32) (narrowed []*pane) {
	if len(groups) == 0 {
		return nil
	}
	keys, key := keyed.New("keys", p.aggregate.key, nil), columnar.NewBatch(p.groups.key)
	resolve := func(ids []int32, how func([]*columnar.Column, []int32)) []int32 {
		key.Truncate(0)
		p.groups.table.GatherKeys(key.Columns, ids)
		found := make([]int32, len(ids))
		how(key.Columns[:len(p.aggregate.key)], found)
		return found
	}
	resolve(groups, keys.Intern)
	for _, whole := range p.panes {
		part := &pane{first: whole.first, last: whole.last}
		for i, found := range resolve(whole.ids, keys.Find) {
			if found != keyed.Missing {
				part.ids = append(part.ids, whole.ids[i])
			}
		}
		if len(part.ids) > 0 {
			narrowed = append(narrowed, part)
		}
	}
	return narrowed
}
