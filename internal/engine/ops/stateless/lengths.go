package stateless

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// The hidden columns that tell an unnest how many rows an update gives, and how many its key gave before.
var lengthsSchema = columnar.Schema{{Name: "__gives", Type: op.Int64Type}, {Name: "__gave", Type: op.Int64Type}}

// lengths remembers those for a table, so that the items which a list loses can be removed. A removal leaves it as a row that gives none.
type lengths struct {
	column    string
	keepEmpty bool

	key columnar.Schema
}

func (*lengths) Kind() op.Kind { return op.Kind{Name: "lengths"} }

func (l *lengths) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	out := inputs[0].AsChanges(inputs[0].UpdateKey)
	l.key = out.Fields(out.UpdateKey, report)
	out.Hidden = append(out.Hidden[:len(out.Hidden):len(out.Hidden)], lengthsSchema...)
	return op.Props{Out: out, State: &op.State{Key: l.key, Parts: parts.Keyed(l.key, nil), Mirrors: true, Sweeps: out.WindowEnd != ""}}
}

func (l *lengths) Needs(wanted op.Names) op.Names { return wanted.With(l.column) }

func (l *lengths) Open(at *op.Context) (op.Operator, error) {
	operator := &lengthsOperator{
		Context: at, lengths: l, table: at.NewTable("lengths", l.key, lengthsSchema[1:]),
		keys: op.NewProjection(at.InputSchema(), l.key), carry: at.Carry(at.InputSchema()), counts: columnar.NewBatch(lengthsSchema),
	}
	operator.Sweeper = op.NewSweeper(at, operator.table)
	for i, f := range lengthsSchema {
		operator.carry.Columns[at.Carried.Index(f.Name)] = operator.counts.Columns[i]
	}
	return operator, nil
}

type lengthsOperator struct {
	*op.Context
	*op.Sweeper
	*lengths
	table       *keyed.Table
	keys, carry *op.Projection
	counts      *columnar.Batch
	ids         []int32
}

func (l *lengthsOperator) Push(_ int, in *op.Batch) error {
	l.ids = op.Resize(l.ids, in.Rows)
	l.table.Intern(l.keys.Of(in).Columns, l.ids)
	l.counts.Truncate(0)
	list, held, gives, gave := in.Column(l.column), l.table.Values[0], l.counts.Columns[0], l.counts.Columns[1]
	for row, id := range l.ids {
		count := int64(list.Offsets[row+1] - list.Offsets[row])
		if in.IsDeleted(row) {
			count = 0
		} else if l.keepEmpty {
			count = max(count, 1)
		}
		gives.Ints, gave.Ints = append(gives.Ints, count), append(gave.Ints, held.Ints[id])
		if count == 0 {
			l.table.Delete(id)
		} else if count != held.Ints[id] {
			l.table.Touch(id)
			held.Set(id, gives, row)
		}
	}
	out := l.carry.Of(in)
	out.Deleted = nil
	return l.Emit(out)
}
