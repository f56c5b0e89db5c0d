package dataflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/columnar/expr"
	"github.com/varve-stream/varve/internal/keyed"
)

// Aggregate keeps running values per key, and emits each changed key once per commit.
type Aggregate struct {
	By     []string
	Values []Assignment

	key      columnar.Schema
	measures []measure
}

func (*Aggregate) kind() string { return "aggregate" }

func (a *Aggregate) describe(inputs []edge, report reporter) edge {
	in, before := inputs[0], report.count()
	in.requireAppendOnly(report)
	a.key, a.measures = in.fields(a.By, report.at("by")), nil
	if len(a.Values) == 0 {
		report.errorf("it computes nothing: add values, as in lines: count()")
	}
	columns := slices.Clone(a.key)
	for _, value := range a.Values {
		report := report.at("values", value.Name)
		checkColumnName(value.Name, report)
		if columns.Index(value.Name) >= 0 {
			report.errorf("two output columns are named %q: rename this value", value.Name)
		}
		if m, ok := parseMeasure(value, in, report); ok {
			a.measures, columns = append(a.measures, m), append(columns, m.result)
		}
	}
	complete := report.count() == before && len(a.measures) == len(a.Values)
	switch {
	case len(a.By) == 0:
		report.errorf("it has no key, so each partition would hold only part of a total: add by, with the columns that its source is partitioned by")
	case len(a.key) == len(a.By) && (len(in.placedBy) == 0 || !containsAll(a.By, in.placedBy)):
		report.at("by").errorf("its input is not known to be partitioned by (%[1]s), so each partition would hold only part of a total: key the topic that way and declare partitioned_by: [%[1]s] on its one source",
			strings.Join(a.By, ", "))
	}
	if !complete {
		return edge{}
	}
	return edge{columns: columns, topics: in.topics, placedBy: in.placedBy, updateKey: append([]string{}, a.By...)}
}

func (a *Aggregate) needs(*node, names) names {
	reads := names{}.with(a.By...)
	for _, m := range a.measures {
		reads = reads.with(m.reads...)
	}
	return reads
}

func (a *Aggregate) stateParts(*node) map[string]string {
	parts := map[string]string{"the key": "(" + heldSchema(a.key).String() + ")"}
	for _, m := range a.measures {
		parts[fmt.Sprintf("value %q", m.result.Name)] = m.signature()
	}
	return parts
}

func (a *Aggregate) open(at *site) (operator, error) {
	var state columnar.Schema
	for _, m := range a.measures {
		state = append(state, m.state...)
	}
	op := &aggregateOperator{site: at, table: at.newTable("groups", a.key, state), keyCount: len(a.key), out: newRows(at.out.columns)}
	op.carry = newView(at.out.columns, at.carried)
	operands, cells := slices.Clone(a.key), op.table.Values
	for _, m := range a.measures {
		term := term{name: m.result.Name, first: len(operands)}
		for _, source := range m.operands {
			program, err := expr.Compile(source, at.inputSchema())
			if err != nil {
				return nil, err
			}
			term.programs = append(term.programs, program)
			operands = append(operands, columnar.Field{Name: source, Type: program.Type()})
		}
		term.accumulator = m.accumulator(cells[:len(m.state)], a.key, at)
		op.terms, cells = append(op.terms, term), cells[len(m.state):]
	}
	op.operands = newView(at.inputSchema(), operands)
	return op, nil
}

// term is one value of an aggregate at work.
type term struct {
	name     string
	programs []*expr.Program
	first    int // where its operands start, after the key and earlier terms'
	accumulator
}

type aggregateOperator struct {
	*site
	table    *keyed.Table
	keyCount int
	terms    []term

	operands, carry *view
	usable, single  sieve
	failed          []columnar.RowError
	ids             []int32
	out             *rows
}

func (a *aggregateOperator) push(_ int, in *rows) error {
	operands := a.operands.of(in)
	a.failed = a.failed[:0]
	for _, t := range a.terms {
		for i, program := range t.programs {
			var failed []columnar.RowError
			operands.Columns[t.first+i], failed = program.Eval(&in.Batch)
			a.failed = appendNamed(a.failed, t.name, failed)
		}
	}
	a.failed = firstPerRow(a.failed)
	if err := a.reject(in, a.failed); err != nil {
		return err
	}
	operands = a.usable.without(operands, a.failed)
	a.ids = resize(a.ids, operands.Rows)
	a.table.Intern(operands.Columns[:a.keyCount], a.ids)
	if a.addAllOrNone(operands, a.ids) == nil {
		return nil
	}
	// A sum is near its limit. Take the rows singly, so that one that overflows costs only itself.
	for row := range operands.Rows {
		one := a.single.keep(operands, []int32{int32(row)})
		if full := a.addAllOrNone(one, a.ids[row:row+1]); full != nil {
			overflow := columnar.RowError{Row: row, Err: fmt.Errorf("%s: the sum would overflow", full.name)}
			if len(a.failed) > 0 {
				overflow.Row = int(a.usable.chosen[row])
			}
			if err := a.reject(in, []columnar.RowError{overflow}); err != nil {
				return err
			}
		}
	}
	return nil
}

// addAllOrNone adds the rows to every term, or returns a term that might overflow.
func (a *aggregateOperator) addAllOrNone(operands *rows, ids []int32) *term {
	for i, t := range a.terms {
		if b, ok := t.accumulator.(bounded); ok && !b.hasRoom(ids, operands.Columns[t.first]) {
			return &a.terms[i]
		}
	}
	a.table.Touch(ids...)
	for _, t := range a.terms {
		t.add(ids, operands.Columns[:a.keyCount], operands.Columns[t.first:t.first+len(t.programs)])
	}
	return nil
}

func (a *aggregateOperator) flush() error {
	for ids := range slices.Chunk(a.table.Changed(), batchRows) {
		if err := a.emit(a.carry.of(a.results(ids))); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregateOperator) dump(each func(*columnar.Batch) error) error {
	for ids := range a.table.All(batchRows) {
		if err := each(&a.results(ids).Batch); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregateOperator) results(ids []int32) *rows {
	a.out.Truncate(0)
	a.table.GatherKeys(a.out.Columns[:a.keyCount], ids)
	for i, t := range a.terms {
		t.result(a.out.Columns[a.keyCount+i], ids)
	}
	a.out.Rows = len(ids)
	return a.out
}
