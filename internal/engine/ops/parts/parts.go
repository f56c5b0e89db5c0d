// Package parts spells what nodes' state means. Its English is stored format: a change to any string here refuses stored state.
package parts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/scope"
)

// Parts are those of one node.
type Parts map[string]string

// Keyed starts the parts of a node with a key, and with a window unless that is nil.
func Keyed(key columnar.Schema, w *op.Window) Parts {
	p := Parts{"the key": "(" + op.HeldSchema(key).String() + ")"}
	if w == nil {
		return p
	}
	text := fmt.Sprintf("%v every %v", w.Size, time.Duration(w.Step()))
	if w.Session > 0 {
		text = fmt.Sprintf("sessions with a gap of %v", w.Session)
	}
	if w.Calendar != "" {
		text = "each " + string(w.Calendar)
	}
	if w.Offset != 0 {
		text += fmt.Sprintf(" offset by %v", w.Offset)
	}
	// Stored rows are in the windows that these rules cut, so state that was cut by others must be refused.
	if w.IsZoned() {
		text += fmt.Sprintf(" in %s (zone rules %s)", w.Timezone, w.ZoneRules())
	}
	// With a longer time, a row could open a freed window again, and replace its result with a part.
	if w.Amend > 0 {
		text += fmt.Sprintf(" amended for %v", w.Amend)
	}
	if w.ProcessingTime {
		text += " in processing time"
	}
	p["the window"] = text
	return p
}

// Rows adds the whole rows that a node keeps of its one input, or of a join's two.
func (p Parts) Rows(inputs []op.Edge) Parts {
	for i, in := range inputs {
		name, sorted := "the input", op.HeldSchema(in.Columns)
		if len(inputs) > 1 {
			name = []string{"the left input", "the right input"}[i]
		}
		slices.SortFunc(sorted, func(a, b columnar.Field) int { return cmp.Compare(a.Name, b.Name) })
		p[name] = "(" + sorted.String() + ")"
	}
	return p
}

// Places adds the columns by which a table's rows have been placed.
func (p Parts) Places(by columnar.Schema) Parts {
	p["the places"] = "(" + op.HeldSchema(by).String() + ")"
	return p
}

// RowKey adds what tells a table's rows apart under one key, where it is stored without its names.
func (p Parts) RowKey(key columnar.Schema) Parts {
	var types []string
	for _, f := range op.HeldSchema(key) {
		types = append(types, "of "+f.Type.String())
	}
	p["what tells rows apart"] = "(" + strings.Join(types, ", ") + ")"
	return p
}

// Events says that a sink has written change events, which rows and tombstones cannot follow on from.
func (p Parts) Events() { p["the output"] = "change events" }

// Fields adds the columns that a node keeps of a table. They may come and go, since the table can be gone through again.
func (p Parts) Fields(columns columnar.Schema) Parts {
	for _, f := range op.HeldSchema(columns) {
		p[fmt.Sprintf("%s%q", op.FieldPart, f.Name)] = f.Type.String()
	}
	return p
}

// Value adds one of an aggregate, whose state is of some type unless that is zero.
func (p Parts) Value(name, function string, of columnar.Type) {
	if of.Kind != 0 {
		function += " of " + of.String()
	}
	p[fmt.Sprintf("%s%q", op.ValuePart, name)] = function
}

// Ranking adds which rows a top keeps.
func (p Parts) Ranking(n int, smallest bool, of string) Parts {
	p["the ranking"] = fmt.Sprintf("the %d largest by %s", n, of)
	if smallest {
		p["the ranking"] = fmt.Sprintf("the %d smallest by %s", n, of)
	}
	return p
}

// RankedNulls follows Ranking, for a top that keeps the rows which have no value to rank by.
func (p Parts) RankedNulls(first bool) {
	if first {
		p["the ranking"] += ", nulls first"
	} else {
		p["the ranking"] += ", nulls last"
	}
}

// InPlace follows Ranking, for a top that stores each key's one row under that key.
func (p Parts) InPlace() { p["the ranking"] += ", in place" }

// Join adds which rows a join pairs: those within a time, or as of one if that is nil.
func (p Parts) Join(earliest, within *time.Duration) Parts {
	switch {
	case within == nil:
		p["the join"] = "as of"
	case earliest == nil || *earliest == -*within:
		p["the join"] = "within " + within.String()
	default:
		p["the join"] = fmt.Sprintf("from %v to %v", *earliest, *within)
	}
	return p
}

// Timers adds the tables of a function's timers.
func (p Parts) Timers(byEventTime, byWallClock bool) {
	if byEventTime {
		p[op.StatePart+"for event-time timers"] = "a table"
	}
	if byWallClock {
		p[op.StatePart+"for wall-clock timers"] = "a table"
	}
}

// WaitingRows adds the rows that a function holds until their time.
func (p Parts) WaitingRows(columns columnar.Schema) { p.waiting("rows", "input", columns) }

// WaitingBroadcasts is WaitingRows for its broadcast side.
func (p Parts) WaitingBroadcasts(columns columnar.Schema) {
	p.waiting("broadcasts", "broadcast", columns)
}

// HoldBroadcast reports that a function with those parts has a broadcast map, or broadcast rows that wait.
// Any other's broadcast acts only on the keys that the node has by then.
func HoldBroadcast(parts map[string]string) bool {
	for part, kind := range parts {
		if part == op.StatePart+"for waiting broadcasts" || strings.HasPrefix(part, op.StatePart) && strings.HasPrefix(kind, "broadcast ") {
			return true
		}
	}
	return false
}

func (p Parts) waiting(what, of string, columns columnar.Schema) {
	p[op.StatePart+"for waiting "+what] = "a table"
	for _, f := range op.HeldSchema(columns) {
		p[fmt.Sprintf("%s%q of the %s", op.FieldPart, f.Name, of)] = f.Type.String()
	}
}

func userStatePart(d *scope.Declaration) string { return fmt.Sprintf("%s%q", op.StatePart, d.Name) }

// Has reports whether a user's state is among them.
func (p Parts) Has(d *scope.Declaration) bool { return p[userStatePart(d)] != "" }

// UserState adds one of a function's states.
func (p Parts) UserState(d *scope.Declaration) {
	p[userStatePart(d)] = d.Kind
	if d.External != nil {
		p[userStatePart(d)] = "external " + d.Kind
	}
	for _, field := range d.Values {
		p[fmt.Sprintf("%s%q of state %q", op.FieldPart, field.Name, d.Name)] = field.Type.String()
	}
	// A TTL may come and go, but stored times mean nothing by the other clock.
	if clock := fmt.Sprintf("%sfor the TTL of state %q", op.FieldPart, d.Name); d.TTL > 0 && d.ByEventTime {
		p[clock] = "in event time"
	} else if d.TTL > 0 {
		p[clock] = "by the wall clock"
	}
}
