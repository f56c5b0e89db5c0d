package dataflow

import "github.com/varve-stream/varve/columnar"

// outlet gathers one output of a user's function.
type outlet struct {
	rows   *rows
	stamps *stamps
	// kept is the number of rows from runs that have taken effect.
	kept int
	// views are for the sites that emit the rows.
	views map[*site]*view
}

// stampsOf returns a batch's time columns, any of which may be nil.
func stampsOf(in *rows) stamps {
	return stamps{time: in.Column(timeColumn), watermark: in.Column(watermarkColumn), order: in.Column(orderColumn)}
}

// stampLike gives the rows that a call added the time and order of its input row.
func (o *outlet) stampLike(from stamps, row int) {
	for o.stamps.wanted && o.stamps.order.Len() < o.rows.Rows {
		for _, pair := range [...][2]*columnar.Column{{o.stamps.time, from.time}, {o.stamps.watermark, from.watermark}, {o.stamps.order, from.order}} {
			if pair[1] == nil {
				pair[0].AppendNull()
			} else {
				pair[0].AppendRange(pair[1], row, row+1)
			}
		}
	}
}

func (o *outlet) stampAt(time int64, tie []byte) {
	for o.stamps.wanted && o.stamps.order.Len() < o.rows.Rows {
		if time == never {
			o.stamps.addTimeless()
		} else {
			o.stamps.add(time, tie)
		}
	}
}

func (o *outlet) end(keep bool) {
	if keep {
		o.kept = o.rows.Rows
		return
	}
	if o.rows.Truncate(o.kept); o.stamps.wanted {
		o.stamps.truncate(o.kept)
	}
}

func (o *outlet) emitAt(at *site) error {
	if o.views[at] == nil {
		if o.views == nil {
			o.views = map[*site]*view{}
		}
		o.views[at] = newView(o.rows.Schema, at.carried)
	}
	return at.emit(o.stamps.onto(o.views[at].of(o.rows)))
}

// send emits every output. A named one that no node reads is dropped.
func (f *functionOperator) send() error {
	f.call.EndBatch()
	if err := f.outlets[0].emitAt(f.site); err != nil {
		return err
	}
	for _, l := range f.next {
		if port, ok := l.to.Step.(*Port); ok {
			if err := f.outlets[1+port.Output].emitAt(l.to); err != nil {
				return err
			}
		}
	}
	for _, o := range f.outlets {
		o.kept = 0
		o.end(false)
	}
	return nil
}
