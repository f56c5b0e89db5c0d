package changes

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// TagColumn is the whole UpdateKey of what Tagged gives.
const TagColumn = "__tag"

// Tagged returns what gives any input's rows a key of one form, which those of inputs with other names do not share.
func Tagged(in op.Edge, input string) []op.Inner {
	return append(KeyedBy(in, nil, "numbers-"+input), op.Inner{Role: "tags-" + input, Step: &tag{input: input}})
}

type tag struct{ input string }

func (*tag) Kind() op.Kind { return op.Kind{Name: "tag"} }

func (*tag) Plan(in []op.Edge, _ op.Reporter) op.Props {
	out := op.Edge{Columns: in[0].Columns, Hidden: columnar.Schema{{Name: TagColumn, Type: op.BytesType}}, Topics: in[0].Topics}
	return op.Props{Out: out.AsChanges([]string{TagColumn})}
}

func (*tag) Needs(wanted op.Names) op.Names { return wanted }

func (t *tag) Open(at *op.Context) (op.Operator, error) {
	return &tagOperator{Context: at, prefix: append([]byte(t.input), 0), carry: at.Carry(at.InputSchema()), tags: columnar.NewColumn(op.BytesType)}, nil
}

type tagOperator struct {
	*op.Context
	op.NoFlush
	prefix []byte
	carry  *op.Projection
	tags   *columnar.Column
}

func (t *tagOperator) Push(_ int, in *op.Batch) error {
	Spell(t.tags, t.prefix, op.Pick(&in.Batch, t.In[0].UpdateKey), in.Rows)
	out := t.carry.Of(in)
	out.Columns[slices.Index(out.Schema.Names(), TagColumn)] = t.tags
	return t.Emit(out)
}

// OfField is where a node that keeps rows by some of their key has the rest of it, spelt.
var OfField = columnar.Field{Name: "__of", Type: op.BytesType}

// Spell fills a column of bytes with each row's key, after a prefix.
func Spell(into *columnar.Column, prefix []byte, key []*columnar.Column, rows int) {
	into.Truncate(0)
	for row := range rows {
		into.Data = keyed.AppendKey(append(into.Data, prefix...), key, row)
		into.AppendBytes(nil)
	}
}
