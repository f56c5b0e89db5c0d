// Package changes has the inner nodes that carry a table's updates to where they are needed.
package changes

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// KeyedBy returns what makes any input a table whose UpdateKey includes some columns. Its updates can then be
// placed by those: when a row's values in them change, its old place gets a removal.
func KeyedBy(in op.Edge, by []string, role string) []op.Inner {
	switch {
	case !in.IsTable():
		return []op.Inner{{Role: role, Step: &number{by: by}}}
	case op.ContainsAll(in.UpdateKey, by):
		return nil
	}
	return []op.Inner{{Role: role, Step: &rekey{by: by}}}
}

// Rekeyer lets a repartition take a table.
type Rekeyer struct{}

// Rekey is KeyedBy.
func (Rekeyer) Rekey(in op.Edge, by []string) []op.Inner { return KeyedBy(in, by, "places") }

// rekey remembers, for each row, its values in the columns that it adds to the key.
type rekey struct {
	by []string

	key, added columnar.Schema
}

func (*rekey) Kind() op.Kind { return op.Kind{Name: "rekey"} }

func (r *rekey) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, before := inputs[0], report.Count()
	r.key = in.Fields(in.UpdateKey, report)
	r.added = slices.DeleteFunc(in.Fields(r.by, report.At("by")), func(f columnar.Field) bool { return r.key.Index(f.Name) >= 0 })
	if report.Count() > before {
		return op.Props{}
	}
	out := in.AsChanges(slices.Concat(r.key, r.added).Names())
	out.UniqueBy = in.TableKey()
	return op.Props{Out: out, State: &op.State{Key: r.key, Parts: parts.Keyed(r.key, nil).Places(r.added), Mirrors: true, Sweeps: in.WindowEnd != ""}}
}

func (r *rekey) Needs(wanted op.Names) op.Names { return wanted }

func (r *rekey) Open(at *op.Context) (op.Operator, error) {
	places := at.NewTable("places", r.key, op.HeldSchema(r.added))
	return &rekeyOperator{
		Context: at, Sweeper: op.NewSweeper(at, places), places: places, carry: at.Carry(at.InputSchema()),
		key: op.NewProjection(at.InputSchema(), r.key), added: op.NewProjection(at.InputSchema(), r.added), removals: op.NewBatch(at.Carried),
	}, nil
}

type rekeyOperator struct {
	*op.Context
	*op.Sweeper
	places            *keyed.Table
	carry, key, added *op.Projection
	removals          *op.Batch

	ids, left, gone, passed, placed []int32
	keys, updates                   op.Selection
}

func (r *rekeyOperator) Push(_ int, in *op.Batch) error {
	key, added := r.key.Of(in), r.added.Of(in).Columns
	r.ids = op.Resize(r.ids, in.Rows)
	r.places.Find(key.Columns, r.ids)
	r.left, r.gone, r.passed, r.placed = r.left[:0], r.gone[:0], r.passed[:0], r.placed[:0]
	for row, id := range r.ids {
		isLive := !in.IsDeleted(row)
		stays := isLive && id != keyed.Missing && holds(r.places.Values, id, added, row)
		if id != keyed.Missing && !stays {
			r.left = append(r.left, id)
		}
		if isLive {
			r.passed = append(r.passed, int32(row))
		} else if id != keyed.Missing {
			r.gone = append(r.gone, id)
		} else if r.TakesOver() && !hasNull(added, row) { // a null may stand for a value that is not known
			r.passed = append(r.passed, int32(row))
		}
		if isLive && !stays {
			r.placed = append(r.placed, int32(row))
		}
	}
	if err := r.remove(r.left); err != nil {
		return err
	}
	r.places.DeleteAll(r.gone)
	ids := r.ids[:len(r.placed)]
	r.places.Intern(r.keys.Keep(key, r.placed).Columns, ids)
	r.places.Touch(ids...)
	for i, cells := range r.places.Values {
		cells.SetRows(ids, added[i], r.placed)
	}
	return r.Emit(r.updates.Keep(r.carry.Of(in), r.passed))
}

// remove tells the places that some rows have left.
func (r *rekeyOperator) remove(ids []int32) error {
	out := r.removals
	out.Reset()
	r.places.GatherKeys(op.Pick(&out.Batch, r.key.Schema.Names()), ids)
	for _, cells := range r.places.Values {
		cells.Gather(out.Column(cells.Field.Name), ids)
	}
	out.EndRemovals(len(ids))
	return r.Emit(out)
}

func hasNull(columns []*columnar.Column, row int) bool {
	return slices.ContainsFunc(columns, func(c *columnar.Column) bool { return c.IsNull(row) })
}

func holds(held []*keyed.Cells, id int32, columns []*columnar.Column, row int) bool {
	for i, cells := range held {
		if !cells.Holds(id, columns[i], row) {
			return false
		}
	}
	return true
}
