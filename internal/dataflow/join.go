package dataflow

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// JoinType says which rows without a match are kept.
type JoinType uint8

// The types of join.
const (
	Inner JoinType = iota
	Left
	Full
)

// Join pairs the rows of two inputs that have equal keys: those at most Within
// apart, or, with AsOf, each left row and the newest right row at or before it.
type Join struct {
	By   []string
	Type JoinType
	// Within is nil unless it is an interval join.
	Within        *time.Duration
	AsOf          bool
	Copartitioned bool

	key columnar.Schema
}

func (*Join) kind() string { return "join" }

func (j *Join) describe(inputs []edge, report reporter) edge {
	left, right, before := inputs[0], inputs[1], report.count()
	switch {
	case j.AsOf == (j.Within != nil):
		report.errorf("a join needs either within, as in within: 15m, or as_of: true")
	case j.Within != nil && (*j.Within < 0 || *j.Within > longestSpan):
		report.at("within").errorf("within is a time from zero to ten years")
	case j.Type > Full || j.AsOf && j.Type == Full:
		report.at("type").errorf("an as-of join is inner or left, and a join within a time can also be full")
	}
	if len(j.By) == 0 {
		report.errorf("a join needs a key, as in by: [id]")
		return edge{}
	}
	for _, in := range inputs {
		in.requireAppendOnly(report)
		in.requireEventTime(report)
	}
	j.key = left.shownKey(j.By, report.at("by"))
	for _, theirs := range right.shownKey(j.By, report.at("by")) {
		if at := j.key.Index(theirs.Name); at >= 0 && len(sharedFields(j.key[at:at+1], columnar.Schema{theirs})) == 0 {
			report.at("by").errorf("key %q is %s on the left and %s on the right, so nothing would match: declare or derive one type for both", theirs.Name, j.key[at].Type, theirs.Type)
		}
	}
	others := slices.DeleteFunc(slices.Clone(right.columns), func(f columnar.Field) bool { return slices.Contains(j.By, f.Name) })
	for _, name := range sharedNames(left.columns, others) {
		report.errorf("both inputs have a column %q: derive one under another name, and select it in place of the old", name)
	}
	if j.Copartitioned && !j.canBeCopartitioned(left, right) {
		report.at("copartitioned").errorf("its inputs cannot place keys alike, since a repartition places them in its own way: remove copartitioned, or repartition both by the join's key")
	}
	if report.count() > before {
		return edge{}
	}
	out := edge{columns: slices.Concat(left.columns, others), hidden: timeSchema, placedBy: sortedUnion(j.By)}
	// Producers spread null keys over all partitions, and an outer join passes those rows on.
	if j.Type != Inner && !left.keeps(j.By) || j.Type == Full && !right.keeps(j.By) {
		out.placedBy = nil
	}
	return out
}

// canBeCopartitioned checks what the job itself placed. What producers placed is checked as it is read.
func (j *Join) canBeCopartitioned(left, right edge) bool {
	topics := sortedUnion(left.topics, right.topics)
	return !slices.Contains(topics, repartitioned) || len(topics) == 1 && left.keeps(j.By) && slices.Equal(left.placedBy, right.placedBy)
}

func (j *Join) approach([]edge) approach {
	return approach{key: j.By, local: j.Copartitioned, gate: &gate{}}
}

func (j *Join) needs(n *node, _ names) names {
	reads := names{}.with(slices.Concat(bufferedSchema(n.inputs[0].out), bufferedSchema(n.inputs[1].out)).Names()...)
	if j.Copartitioned {
		return reads.with(keyColumn)
	}
	return reads
}

func (j *Join) stateParts(n *node) map[string]string {
	parts := map[string]string{"the key": "(" + heldSchema(j.key).String() + ")", "the join": "as of"}
	if !j.AsOf {
		parts["the join"] = "within " + j.Within.String()
	}
	return bufferParts(bufferParts(parts, "the left input", n.inputs[0].out), "the right input", n.inputs[1].out)
}

// flagSchema marks a row that has matched, or in a table one that is a tombstone. It is null until then.
var flagSchema = columnar.Schema{{Name: "__flag", Type: columnar.Type{Kind: columnar.Bool}}}

func (j *Join) open(at *site) (operator, error) {
	base := &joinOperator{site: at, joinType: j.Type, pairs: newRows(names{}.with(at.carried.Names()...).of(at.out.columns)), stamps: newStamps(at)}
	for i, name := range []string{"left", "right"} {
		base.sides[i] = newKeyedBuffer(at, name, i, j.key, flagSchema)
	}
	if base.carry = newView(base.pairs.Schema, at.carried); j.Copartitioned {
		base.placement = newPlacementCheck(at)
	}
	if j.AsOf {
		return newAsOfOperator(base), nil
	}
	return &intervalOperator{joinOperator: base, within: int64(*j.Within)}, nil
}

// joinOperator is what both kinds of join share.
type joinOperator struct {
	*site
	joinType  JoinType
	sides     [2]*keyedBuffer
	due       [2]timeheap.Heap
	placement *placementCheck
	overtaken [2]overtaken

	// matches are the output rows to build: an id from each side, or keyed.Missing.
	matches [2][]int32
	pairs   *rows
	carry   *view
	stamps  *stamps
	// queues are the rows of each side that are due, and not yet dealt with.
	queues [2][]int32
}

// accept stores the rows that are in time.
func (j *joinOperator) accept(side int, in *rows) ([]int32, error) {
	if err := j.placement.observe(side, in); err != nil {
		return nil, err
	}
	if j.readsTable(side) {
		return j.sides[side].store(in), nil
	}
	in, err := j.overtaken[side].admit(j.site, in, in.Column(timeColumn).Ints, j.passed())
	if err != nil {
		return nil, err
	}
	return j.sides[side].store(in), nil
}

// partners returns the other side's key id for each stored row. A null key matches nothing.
func (j *joinOperator) partners(side int, ids []int32) []int32 {
	key := j.sides[side].keyOfRows(ids)
	found := j.sides[1-side].find(key, len(ids))
	for _, column := range key {
		for row, isNull := range column.Nulls {
			if isNull {
				found[row] = keyed.Missing
			}
		}
	}
	return found
}

func (j *joinOperator) setFlag(side int, id int32) {
	if flag := j.sides[side].extra[0]; !flag.Valid[id] {
		j.sides[side].table.Touch(id)
		flag.Ints[id], flag.Valid[id] = 1, true
	}
}

func (j *joinOperator) hasFlag(side int, id int32) bool { return j.sides[side].extra[0].Valid[id] }

// match queues an output row. Both its rows must be kept until send.
func (j *joinOperator) match(side int, id, other int32) error {
	j.matches[side], j.matches[1-side] = append(j.matches[side], id), append(j.matches[1-side], other)
	if len(j.matches[0]) < batchRows {
		return nil
	}
	return j.send()
}

// send emits the queued rows. A pair has the later of its two times.
func (j *joinOperator) send() error {
	j.pairs.reset()
	for row, left := range j.matches[leftSide] {
		side, id := leftSide, left
		if left == keyed.Missing {
			side, id = rightSide, j.matches[rightSide][row]
		}
		j.pairs.places = append(j.pairs.places, j.sides[side].placeOf(id))
	}
	for i, f := range j.pairs.Schema {
		from := [2]*keyed.Cells{j.sides[0].cells(f.Name), j.sides[1].cells(f.Name)}
		for row := range j.matches[0] {
			switch {
			case from[0] != nil && j.matches[0][row] != keyed.Missing:
				from[0].Gather(j.pairs.Columns[i], j.matches[0][row:row+1])
			case from[1] != nil && j.matches[1][row] != keyed.Missing:
				from[1].Gather(j.pairs.Columns[i], j.matches[1][row:row+1])
			default:
				j.pairs.Columns[i].AppendNull()
			}
		}
	}
	j.stamps.reset()
	for row := 0; row < len(j.matches[0]) && j.stamps.wanted; row++ {
		t, ties := never, [2][]byte{}
		for side, b := range j.sides {
			if id := j.matches[side][row]; id != keyed.Missing {
				t, ties[side] = max(t, b.time.Ints[id]), b.order.Bytes(id)
			}
		}
		j.stamps.add(t, ties[:]...)
	}
	j.pairs.Rows, j.matches[0], j.matches[1] = len(j.matches[0]), j.matches[0][:0], j.matches[1][:0]
	return j.emit(j.stamps.onto(j.carry.of(j.pairs)))
}

// schedule makes stored rows due once the watermark is more than wait past them.
func (j *joinOperator) schedule(side int, ids []int32, wait int64) {
	for _, id := range ids {
		j.due[side].Add(plus(j.sides[side].time.Ints[id], wait+1), id)
	}
}

func (j *joinOperator) lastDue() int64 { return max(j.due[0].Last(), j.due[1].Last()) }

func (j *joinOperator) nextDue() int64 { return min(j.due[0].Next(), j.due[1].Next()) }

func (j *joinOperator) forget() {
	for side, b := range j.sides {
		b.reset()
		j.due[side], j.queues[side] = timeheap.Heap{}, nil
	}
}

func (j *joinOperator) sideOf(table *keyed.Table) *keyedBuffer {
	return j.sides[slices.IndexFunc(j.sides[:], func(b *keyedBuffer) bool { return b.table == table })]
}
