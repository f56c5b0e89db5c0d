package aggregate

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// show builds the window that has the given panes and end, calling each for every batch of it.
func (p *paneOperator) show(slider *slider, active []*pane, end int64, each func() error) error {
	g, batches := p.groups, slices.Chunk(active[0].ids, op.BatchRows)
	if slider != nil {
		var err error
		if g, err = slider.window(active, end); err != nil {
			return err
		}
		batches = g.table.All(op.BatchRows)
	}
	for ids := range batches {
		p.output.ending(g, ids, end)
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
	for end := p.Fired(); len(panes) > 0; {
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

func (p *paneOperator) Show(each func(*columnar.Batch) error) error {
	return p.showOpen(p.panes, func() error { return each(&p.output.rows.Batch) })
}

// Flush emits, when updates are asked for, the open windows that this commit changed.
func (p *paneOperator) Flush() error {
	if !p.window.Updates {
		return nil
	}
	changed := slices.DeleteFunc(slices.Clone(p.groups.table.Changed()), func(id int32) bool { return !p.groups.table.IsLive(id) })
	if p.slider != nil {
		return p.showOpen(p.panesOfKeysIn(changed), func() error { return p.output.send(false) })
	}
	for ids := range slices.Chunk(changed, op.BatchRows) {
		p.output.tumbling(p.groups, ids)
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
