package op

import (
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

// LateCheck sets aside the rows that the node has already fired past. Only something that the job
// has asked for allows that, or an operator of the user's that gives rows earlier times.
type LateCheck struct {
	sieve Selection
	late  []columnar.RowError
}

// Admit returns the rows whose entry in due is at least a time.
func (o *LateCheck) Admit(at *Context, in *Batch, due []int64, least int64) (*Batch, error) {
	o.late = o.late[:0]
	for row, t := range due {
		if t >= least {
			continue
		}
		o.late = append(o.late, columnar.RowError{Row: row})
		if at.Backdater == "" {
			at.SendLate(in, row, MovedOn(at.Passed()))
		} else if err := at.SetAside(in, row, fmt.Errorf(
			"it is late: node %q gave it a time behind the watermark, %s. State a lateness on the source that covers how far back it sets times", at.Backdater, eventtime.SpellTime(at.Passed()))); err != nil {
			return nil, err
		}
	}
	return o.sieve.Without(in, o.late), nil
}

// MovedOn says why a row is late that its own partition's watermark had not passed.
func MovedOn(to int64) string {
	return fmt.Sprintf("late: the node had moved on to %s, under idle_after or a smaller lateness, or at a drain or a rescale", eventtime.SpellTime(to))
}
