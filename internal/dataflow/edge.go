package dataflow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/expr"
)

// edge describes the rows that leave a node.
type edge struct {
	// columns are what a sink writes. Expressions can also name the hidden ones.
	columns, hidden columnar.Schema
	// topics are the input topics that brought the rows to this partition, or repartitioned.
	topics []string
	// placedBy are columns whose equal values share a partition.
	placedBy []string
	// original is set while each row still stands for one source record.
	original bool
	// updateKey is not nil when a row replaces the last one with the same key.
	updateKey []string
	// retracts is set when an update may be a tombstone.
	retracts bool
	// mayBeOvertaken is set when a row can pass a gate and still be late: a source
	// before it has idle_after, or a user's operator gave the row its time.
	mayBeOvertaken bool
}

// repartitioned stands for any of the job's repartition topics, which all place keys alike.
const repartitioned = "(repartition)"

// keeps reports whether rows with equal values in key are known to share a partition.
func (e edge) keeps(key []string) bool { return len(e.placedBy) > 0 && containsAll(key, e.placedBy) }

func (e edge) requireEventTime(report reporter) {
	if e.all().Index(timeColumn) < 0 && e.updateKey == nil {
		report.errorf("its input has no event time: name a timestamp column as EventTime on the operator before it")
	}
}

func (e edge) all() columnar.Schema { return slices.Concat(e.columns, e.hidden) }

// fields looks columns up by name, and reports those that are missing or repeated.
func (e edge) fields(wanted []string, report reporter) columnar.Schema {
	var found columnar.Schema
	all := e.all()
	for _, name := range wanted {
		switch at := all.Index(name); {
		case at < 0:
			report.errorf("no column %q: %s", name, suggest.Among(name, e.columns.Names()))
		case found.Index(name) >= 0:
			report.errorf("column %q is listed twice: remove one", name)
		default:
			found = append(found, all[at])
		}
	}
	return found
}

// compile returns nil after reporting an expression that does not compile.
func (e edge) compile(expression string, report reporter) *expr.Program {
	program, err := expr.Compile(expression, slices.DeleteFunc(e.all(), isUntyped))
	if err == nil {
		return program
	}
	isEcho := func(f columnar.Field) bool {
		return isUntyped(f) && strings.Contains(err.Error(), strconv.Quote(f.Name))
	}
	if !slices.ContainsFunc(e.columns, isEcho) {
		report.errorf("%v", err)
	}
	return nil
}

// isUntyped tells a column whose type the definition's reader has already
// refused. Checking goes on around it.
func isUntyped(f columnar.Field) bool { return f.Type.Kind == 0 }

func (e edge) hasUntyped() bool { return slices.ContainsFunc(e.columns, isUntyped) }

// requireAppendOnly refuses updates, which the step would count again each time.
func (e edge) requireAppendOnly(report reporter) {
	if e.updateKey != nil {
		report.errorf("its input is a stream of updates by (%s), so each key would be counted again at every change: feed it from before the aggregate",
			strings.Join(e.updateKey, ", "))
	}
}

func checkColumnName(name string, report reporter) {
	if name == "" || strings.HasPrefix(name, "__") {
		report.errorf("%q cannot name a column: names that start with __ are kept for Kafka's metadata", name)
	}
}

// names is a set of column names.
type names map[string]bool

func (s names) with(more ...string) names {
	union := make(names, len(s)+len(more))
	for name := range s {
		union[name] = true
	}
	for _, name := range more {
		union[name] = true
	}
	return union
}

// of returns the fields of a schema that are in the set.
func (s names) of(schema columnar.Schema) columnar.Schema {
	return slices.DeleteFunc(slices.Clone(schema), func(f columnar.Field) bool { return !s[f.Name] })
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(list, name) })
}

func sortedUnion(lists ...[]string) []string {
	union := slices.Concat(lists...)
	slices.Sort(union)
	return slices.Compact(union)
}
