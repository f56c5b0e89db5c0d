package arrowipc

import (
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// place names a column in errors.
type place struct {
	parent *place
	name   string
}

func (p *place) path() string {
	if p == nil {
		return ""
	}
	above := p.parent.path()
	if above == "" || p.name == "[]" {
		return above + p.name
	}
	return above + "." + p.name
}

// plan says how one of a stream's fields fills one column.
type plan struct {
	at     *place
	source *field // Nil if the stream lacks the column.
	column *columnar.Column
	// children fill the column's children or, below an encoding, the column itself.
	children   []*plan
	dictionary *dictionary
	// direct says that values go in as whole runs, and that a blank slot stays blank.
	direct bool
	// slots is how many values one null adds.
	slots int
	// bound is the least value that is past a decimal's precision.
	bound decimal128.Num
}

type streamPlan struct {
	*schema
	columns []*plan
}

// naturalKind returns the kind of column that holds a field that is not encoded, or 0 if none does.
func naturalKind(f *field) columnar.Kind {
	switch f.kind {
	case kindBool:
		return columnar.Bool
	case kindInt, kindTime, kindDuration:
		if f.width == 8 && f.unsigned {
			return columnar.Uint64
		} else if f.width == 8 || f.width == 4 && f.unsigned {
			return columnar.Int64
		}
		return columnar.Int32
	case kindFloat:
		return columnar.Float64
	case kindDecimal:
		if f.scale >= 0 && max(f.scale, 1) <= f.precision && f.precision <= columnar.MaxPrecision {
			return columnar.Decimal
		}
	case kindNull, kindUTF8, kindLargeUTF8, kindUTF8View:
		return columnar.String
	case kindBinary, kindLargeBinary, kindBinaryView, kindFixedBinary:
		return columnar.Bytes
	case kindDate:
		return columnar.Date
	case kindTimestamp:
		return columnar.Timestamp
	case kindList, kindLargeList, kindFixedList, kindListView, kindLargeListView, kindMap:
		return columnar.List
	case kindStruct, kindUnion:
		return columnar.Struct
	}
	return 0
}

func refuseType(name string) {
	refuse("the Arrow type %s is not supported: leave the column out, or write it as another type", name)
}

// naturalColumns returns the columns that hold all of a stream, and makes the reader's batch of them.
func (r *reader) naturalColumns(s *schema) columnar.Schema {
	columns := r.naturalFields(s, s.root, nil)
	r.batch = columnar.NewBatch(columns)
	return columns
}

func (r *reader) naturalFields(s *schema, parent *field, at *place) (fields columnar.Schema) {
	for _, f := range parent.children {
		fields = append(fields, columnar.Field{Name: f.name, Type: r.naturalType(s, f, &place{at, f.name})})
	}
	return fields
}

func (r *reader) naturalType(s *schema, f *field, at *place) columnar.Type {
	r.at = at
	t := columnar.Type{Kind: naturalKind(f), Precision: f.precision, Scale: f.scale}
	switch {
	case f.kind == kindDictionary:
		return r.naturalType(s, s.dictionaries[f.dictionary].values, at)
	case f.kind == kindRunEnd:
		return r.naturalType(s, f.children[1], at)
	case f.kind == kindMap:
		pair := r.naturalFields(s, f.children[0], &place{at, "[]"})
		r.at = at
		if len(pair[0].Type.Fields) > 0 {
			refuseType("map with nested keys")
		}
		return columnar.MapOf(pair[0].Type, pair[1].Type)
	case t.Kind == columnar.List:
		return columnar.ListOf(r.naturalType(s, f.children[0], &place{at, "[]"}))
	case t.Kind == columnar.Struct && len(f.children) == 0:
		refuseType(f.String() + " without fields")
	case t.Kind == columnar.Struct:
		t.Fields = r.naturalFields(s, f, at)
	case t.Kind == 0:
		refuseType(f.String())
	}
	return t
}

func (r *reader) compile(s *schema, columns columnar.Schema) *streamPlan {
	p := &streamPlan{s, r.planFields(s, s.root, columns, r.batch.Columns, nil)}
	r.at = nil
	return p
}

func (r *reader) planFields(s *schema, parent *field, wanted columnar.Schema, columns []*columnar.Column, at *place) []*plan {
	plans := make([]*plan, len(wanted))
	if r.stored { // The columns are the stream's own, whatever their names.
		for i, f := range parent.children {
			plans[i] = r.plan(s, f, columns[i], &place{at, f.name})
		}
		return plans
	}
	byName := make(map[string]*field, len(parent.children)) // A repeated name has nil.
	for _, f := range parent.children {
		if _, repeated := byName[f.name]; repeated {
			byName[f.name] = nil
		} else {
			byName[f.name] = f
		}
	}
	for i, w := range wanted {
		r.at = &place{at, w.Name}
		f, found := byName[w.Name]
		if found && f == nil {
			refuse("the name appears twice: rename one of the columns")
		}
		plans[i] = r.plan(s, f, columns[i], r.at)
	}
	return plans
}

func (r *reader) plan(s *schema, f *field, c *columnar.Column, at *place) *plan {
	r.at = at
	p := &plan{at: at, source: f, column: c, slots: cell.Width(c.Type)}
	if r.stored && c.Type.Kind == columnar.Struct {
		p.slots = leaves(c.Type)
	}
	if f == nil || f.kind == kindNull {
		return p
	}
	from, to := naturalKind(f), c.Type.Kind
	switch {
	case f.kind == kindDictionary:
		p.dictionary = s.dictionaries[f.dictionary]
		p.children = []*plan{r.plan(s, p.dictionary.values, c, at)}
	case f.kind == kindRunEnd:
		p.children = []*plan{r.plan(s, f.children[1], c, at)}
	case from == 0:
		refuseType(f.String())
	case !converts(f, c.Type):
		refuse("cannot read the Arrow type %s as %s: declare the type that the stream has", f, c.Type)
	case from == columnar.Struct:
		p.children = r.planFields(s, f, c.Type.Fields, c.Children, at)
	case from == columnar.List:
		p.children, p.direct = []*plan{r.plan(s, f.children[0], c.Children[0], &place{at, "[]"})}, f.hasOffsets()
	case from == columnar.String || from == columnar.Bytes:
		p.direct = f.hasOffsets() && (to == columnar.String || to == columnar.Bytes)
	case from == columnar.Decimal:
		p.bound = decimal128.GetScaleMultiplier(f.precision)
		p.direct = to == from && f.width == 16 && f.scale == c.Type.Scale && f.precision <= c.Type.Precision
	default:
		whole := from == columnar.Int32 || from == columnar.Int64
		p.direct = to == from || whole && (to == columnar.Int64 || to == columnar.Timestamp)
	}
	return p
}

// leaves counts the slots of a type that take room in a stream.
func leaves(t columnar.Type) (count int) {
	if t.Kind != columnar.Struct {
		return 1
	}
	for _, f := range t.Fields {
		count += leaves(f.Type)
	}
	return count
}

func converts(f *field, to columnar.Type) bool {
	switch from := naturalKind(f); from {
	case to.Kind:
		return true
	case columnar.Int32, columnar.Int64, columnar.Uint64, columnar.Float64, columnar.Decimal:
		return cell.TakesNumber(to)
	case columnar.String:
		return len(to.Fields) == 0
	case columnar.Bool, columnar.Bytes:
		return to.Kind == columnar.String
	}
	return false
}
