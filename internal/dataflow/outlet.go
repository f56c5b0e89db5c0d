package dataflow

import "github.com/varve-stream/varve/columnar"

// outlet gathers one output of a user's function.
type outlet struct {
	rows   *rows
	stamps *stamps
	// kept is the number of rows from calls that have succeeded.
	kept int
	// views are for the sites that emit the rows.
	views map[*site]*view
}

// stampsOf returns a batch's time columns, any of which may be nil.
func stampsOf(in *rows) stamps {
	return stamps{time: in.Column(timeColumn), watermark: in.Column(watermarkColumn), order: in.Column(orderColumn)}
}

// keepLike keeps the rows that a call added, with the time, order and place of its input row.
func (o *outlet) keepLike(from stamps, row int, at place) {
	for ; o.kept < o.rows.Rows; o.kept++ {
		if o.rows.places = append(o.rows.places, at); !o.stamps.wanted {
			continue
		}
		for _, pair := range [...][2]*columnar.Column{{o.stamps.time, from.time}, {o.stamps.watermark, from.watermark}, {o.stamps.order, from.order}} {
			if pair[1] == nil {
				pair[0].AppendNull()
			} else {
				pair[0].AppendRange(pair[1], row, row+1)
			}
		}
	}
}

// keepAt is keepLike for a call that had no row of its own to take a time from.
func (o *outlet) keepAt(time int64, tie []byte) {
	for ; o.kept < o.rows.Rows; o.kept++ {
		if o.rows.places = append(o.rows.places, place{}); time == never {
			o.stamps.addTimeless()
		} else {
			o.stamps.add(time, tie)
		}
	}
}

func (o *outlet) reset() {
	o.kept = 0
	o.rows.reset()
	o.stamps.reset()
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
		o.reset()
	}
	return nil
}
