package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Filter keeps the rows for which a condition is true. On updates it remembers
// which keys pass, so that it can send a tombstone when one stops.
type Filter struct {
	Condition string

	reads []string
}

func (*Filter) kind() string { return "filter" }

func (f *Filter) describe(inputs []edge, report reporter) edge {
	out := inputs[0]
	f.reads = out.condition(f.Condition, report)
	out.retracts = out.updateKey != nil
	return out
}

// condition checks an expression that must be true or false, and returns the columns it reads.
func (e edge) condition(expression string, report reporter) []string {
	program := e.compile(expression, report)
	if program == nil {
		return nil
	}
	if program.Type().Kind != columnar.Bool {
		report.errorf("a condition must be true or false, but %q is %s: compare it with something", expression, program.Type())
	}
	return program.Columns()
}

func (f *Filter) needs(_ *node, wanted names) names { return wanted.with(f.reads...) }

func (*Filter) stateParts(n *node) map[string]string {
	if n.out.updateKey == nil {
		return nil
	}
	return map[string]string{"the key": "(" + heldSchema(n.updateKeySchema()).String() + ")"}
}

func (n *node) updateKeySchema() columnar.Schema {
	var key columnar.Schema
	for _, name := range n.out.updateKey {
		key = append(key, n.out.columns[n.out.columns.Index(name)])
	}
	return key
}

func (f *Filter) open(at *site) (operator, error) {
	condition, err := expr.Compile(f.Condition, at.inputSchema())
	op := &filterOperator{site: at, condition: condition, carry: newView(at.inputSchema(), at.carried)}
	if at.out.updateKey == nil {
		return op, err
	}
	key := at.updateKeySchema()
	return &updateFilterOperator{filterOperator: op, key: newView(at.inputSchema(), key), passing: at.newTable("passing", key, nil)}, err
}

type filterOperator struct {
	*site
	condition *expr.Program
	carry     *view
	sieve     sieve
	chosen    []int32
}

func (f *filterOperator) push(_ int, in *rows) error {
	if in.tombstones {
		return f.emit(f.carry.of(in))
	}
	passes, failed := f.condition.Eval(&in.Batch)
	if err := f.reject(in, failed); err != nil {
		return err
	}
	// Null and failed rows hold zero. Counting without a branch is what makes this quick.
	f.chosen = resize(f.chosen, in.Rows)
	count := 0
	for row, pass := range passes.Ints {
		f.chosen[count] = int32(row)
		count += int(pass)
	}
	return f.emit(f.sieve.keep(f.carry.of(in), f.chosen[:count]))
}

type updateFilterOperator struct {
	*filterOperator
	key        *view
	passing    *keyed.Table
	passingKey sieve
	ids        []int32
	passed     []int32
	deleted    []bool
}

// push relies on a batch of updates holding each key once.
func (f *updateFilterOperator) push(_ int, in *rows) error {
	passes, failed := f.condition.Eval(&in.Batch)
	if err := f.reject(in, withoutTombstones(in, slices.Clone(failed))); err != nil {
		return err
	}
	key := f.key.of(in)
	f.ids, f.deleted = resize(f.ids, in.Rows), resize(f.deleted, in.Rows)
	f.passing.Find(key.Columns, f.ids)
	f.chosen, f.passed = f.chosen[:0], f.passed[:0]
	for row, id := range f.ids {
		f.deleted[row] = passes.Ints[row] == 0 || in.isDeleted(row)
		switch {
		case !f.deleted[row] && !in.final:
			f.passed = append(f.passed, int32(row))
		case id != keyed.Missing:
			f.passing.Delete(id)
		case f.deleted[row]:
			continue
		}
		f.chosen = append(f.chosen, int32(row))
	}
	f.passing.Intern(f.passingKey.keep(key, f.passed).Columns, f.ids[:len(f.passed)])
	out := f.carry.of(in)
	out.deleted = f.deleted
	return f.emit(f.sieve.keep(out, f.chosen))
}

// withoutTombstones drops the errors of tombstones, whose values nobody reads.
func withoutTombstones(in *rows, failed []columnar.RowError) []columnar.RowError {
	return slices.DeleteFunc(failed, func(f columnar.RowError) bool { return in.isDeleted(f.Row) })
}
