package op

import (
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/expr"
)

// Edge describes the rows that leave a node.
type Edge struct {
	// Columns are what a sink writes. Expressions can also name the hidden ones.
	Columns, Hidden columnar.Schema
	// Topics are the input topics that brought the rows to this partition, or repartitioned.
	Topics []string
	// PlacedBy are columns whose equal values share a partition.
	PlacedBy []string
	// Original is set while each row still stands for one source record, unless that is split (see Origins).
	Original bool
	// UpdateKey is not nil when a row replaces the last one with the same key.
	UpdateKey []string
	// Identity is not nil when no two rows ever have the same values in these columns, as with a window's results.
	Identity []string
	// Retracts is set when an update may be a tombstone.
	Retracts bool
	// Changes is set when an update may repeat a row, or remove one that is not there, so that whoever takes it must
	// remember what it has had. Only then may UpdateKey have hidden columns. PlacedBy is always a part of that.
	Changes bool
	// UniqueBy, if not nil, tells a table's rows apart whenever no update is on its way. It has no hidden column.
	UniqueBy []string
	// Fixed are columns computed from just the UpdateKey, which a row therefore never changes.
	Fixed []string
	// Constant, unless empty, names a column of the UpdateKey or the Identity that has only one value.
	Constant string
	// WindowEnd, unless empty, names the end of each row's window in a table's key. A row never changes once that has closed.
	WindowEnd string
	// EventColumn, unless empty, names a column of a stream, perhaps a hidden one, that holds exactly each row's event time.
	EventColumn string
	// MayBeLate is set when a row can pass a late filter and still be late: a source
	// before it has idle_after, or a user's operator gave the row its time.
	MayBeLate bool
}

// Repartitioned stands for any of the job's repartition topics, which all place keys alike.
const Repartitioned = "(repartition)"

// Keeps reports whether rows with equal values in key are known to share a partition.
func (e Edge) Keeps(key []string) bool { return len(e.PlacedBy) > 0 && ContainsAll(key, e.PlacedBy) }

// RequireEventTime reports rows that have none.
func (e Edge) RequireEventTime(report Reporter) {
	if e.All().Index(TimeColumn) < 0 && e.UpdateKey == nil {
		report.Errorf("its input has no event time: name a timestamp column as EventTime on the operator before it")
	}
}

// ShownEventColumn is EventColumn for a node that keeps no hidden column.
func (e Edge) ShownEventColumn() string {
	if e.Columns.Index(e.EventColumn) < 0 {
		return ""
	}
	return e.EventColumn
}

// All returns the columns, and then the hidden ones.
func (e Edge) All() columnar.Schema { return slices.Concat(e.Columns, e.Hidden) }

// Fields looks columns up by name, and reports those that are missing or repeated.
func (e Edge) Fields(wanted []string, report Reporter) columnar.Schema {
	var found columnar.Schema
	all := e.All()
	for _, name := range wanted {
		switch at := all.Index(name); {
		case at < 0:
			report.Errorf("no column %q: %s", name, suggest.Among(name, e.Columns.Names()))
		case found.Index(name) >= 0:
			report.Errorf("column %q is listed twice: remove one", name)
		default:
			found = append(found, all[at])
		}
	}
	return found
}

// Compile returns nil after reporting an expression that does not compile.
func (e Edge) Compile(expression string, report Reporter) *expr.Program {
	program, err := expr.Compile(expression, e.typed())
	e.reportUnlessEcho(err, report)
	return program
}

// CompileTree is Compile for an expression that is not text.
func (e Edge) CompileTree(tree *expr.Tree, report Reporter) *expr.Program {
	program, err := expr.CompileTree(tree, e.typed())
	e.reportUnlessEcho(err, report)
	return program
}

func (e Edge) typed() columnar.Schema { return slices.DeleteFunc(e.All(), IsUntyped) }

func (e Edge) reportUnlessEcho(err error, report Reporter) {
	isEcho := func(f columnar.Field) bool {
		return IsUntyped(f) && strings.Contains(err.Error(), strconv.Quote(f.Name))
	}
	if err != nil && !slices.ContainsFunc(e.Columns, isEcho) {
		report.Errorf("%v", err)
	}
}

// IsUntyped tells a column whose type the definition's reader has already
// refused. Checking goes on around it.
func IsUntyped(f columnar.Field) bool { return f.Type.Kind == 0 }

// HasUntyped reports whether any column IsUntyped.
func (e Edge) HasUntyped() bool { return slices.ContainsFunc(e.Columns, IsUntyped) }

// RequireAppendOnly refuses updates, which the step would count again each time.
func (e Edge) RequireAppendOnly(report Reporter) {
	if e.UpdateKey != nil {
		report.Errorf("its input is a table, whose rows can change, and it takes only a stream: feed it from before the node that makes the table")
	}
}

// RequireTimestamp reports a column that cannot be an event time.
func (e Edge) RequireTimestamp(column string, report Reporter) {
	for _, f := range e.Fields([]string{column}, report) {
		if f.Type.Kind != columnar.Timestamp && !IsUntyped(f) {
			report.Errorf("event time needs a timestamp, but %q is %s: declare it as timestamp, or as timestamp(ms) for a number", f.Name, f.Type)
		}
	}
}

// Condition checks an expression that must be true or false, and returns the columns it reads.
func (e Edge) Condition(expression string, report Reporter) []string {
	program := e.Compile(expression, report)
	if program == nil {
		return nil
	}
	if program.Type().Kind != columnar.Bool {
		report.Errorf("a condition must be true or false, but %q is %s: compare it with something", expression, program.Type())
	}
	return program.Columns()
}

// ShownKey looks up a key that is stored with its rows, which hidden columns are not.
func (e Edge) ShownKey(by []string, report Reporter) columnar.Schema {
	return Edge{Columns: e.Columns}.Fields(by, report)
}
