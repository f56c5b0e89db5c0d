package rel

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"github.com/varve-stream/varve/columnar"
)

// String spells an expression. Equal ones are spelt alike, and no others. Names of stored columns are made from it.
func (e *Expr) String() string {
	args := Map(e.Args, (*Expr).String)
	switch {
	case e.Kind == ColumnRef:
		return e.Name
	case e.Kind == Constant:
		return e.spellConstant()
	case e.Query != nil:
		return fmt.Sprintf("%s(%s)", [...]string{Scalar: "scalar", Exists: "exists", Any: "any"}[e.Kind], strings.Join(append(args, "#"+digest(e.Query.String())), ", "))
	case e.Name == Cast:
		return fmt.Sprintf("cast(%s as %s)", args[0], e.Type)
	case e.Name == IsNull:
		return "(" + args[0] + " is null)"
	case len(args) > 1 && (e.Name == And || e.Name == Or || e.Name == Same || !unicode.IsLetter(rune(e.Name[0]))):
		return "(" + strings.Join(args, " "+e.Name+" ") + ")"
	}
	return e.Name + "(" + strings.Join(args, ", ") + ")"
}

func (e *Expr) spellConstant() string {
	plain := e.Type.String()
	switch value := e.Value.(type) {
	case nil:
		return "null::" + plain
	case string:
		quoted := "'" + strings.ReplaceAll(value, "'", "''") + "'"
		if plain == "string" {
			return quoted
		}
		return quoted + "::" + plain
	}
	if plain == "int64" || plain == "bool" || e.Type.Form == Integer {
		return fmt.Sprint(e.Value)
	}
	return fmt.Sprintf("%v::%s", e.Value, plain)
}

// String spells a type.
func (t Type) String() string {
	if t.Kind == columnar.List && t.Form != Plain {
		return "list<" + Type{t.Fields[0].Type, t.Form}.String() + ">"
	}
	switch t.Form {
	case Unknown:
		return "unknown"
	case Numeric:
		return "numeric " + t.Type.String()
	case Interval:
		return "interval"
	case JSON:
		return "json"
	case JSONB:
		return "jsonb"
	case Integer:
		return "integer"
	case Local:
		return "timestamp without time zone"
	}
	return t.Type.String()
}

const longestName = 64

// NameFor makes the name of a column from what it holds, such as an expression's spelling.
func NameFor(spelt string) string {
	if len(spelt) <= longestName {
		return spelt
	}
	return strings.ToValidUTF8(spelt[:longestName/2], "") + "#" + digest(spelt)
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// String spells a plan, a node to a line, with its inputs indented below it. A shared part is spelt once.
func (n *Node) String() string {
	var text strings.Builder
	shared := map[*Node]int{}
	var write func(n *Node, depth int)
	write = func(n *Node, depth int) {
		text.WriteString(strings.Repeat("  ", depth) + n.spell())
		_, isShared := n.Op.(Shared)
		isKnown := shared[n] > 0
		if isShared && !isKnown {
			shared[n] = len(shared) + 1
		}
		if isShared {
			fmt.Fprintf(&text, " %d", shared[n])
		}
		text.WriteString("\n")
		for i := 0; i < len(n.Inputs) && !isKnown; i++ {
			write(n.Inputs[i], depth+1)
		}
	}
	write(n, 0)
	return text.String()
}

func (n *Node) spell() string {
	switch o := n.Op.(type) {
	case Scan:
		return "scan " + o.Node + list(": ", n.Columns.Names())
	case OneRow:
		return "one row"
	case Shared:
		return "shared"
	case Union:
		return "union"
	case Filter:
		return "filter" + list(" ", o.Conditions)
	case Project:
		return "project" + list(" ", o.Items)
	case Join:
		method := [...]string{Within: fmt.Sprintf(" within %v to %v", o.Earliest, o.Latest), AsOf: " as of", Lookup: " lookup"}[o.Method]
		return [...]string{"inner", "left", "full", "semi", "anti"}[o.Type] + " join" + method + list(" on ", o.On)
	case Aggregate:
		spelt := "aggregate" + list(" by ", o.By) + list(": ", o.Measures)
		if o.Window != nil {
			spelt += " in " + o.Window.String()
		}
		return spelt
	case Top:
		spelt := fmt.Sprintf("top %d as %s", o.Count, o.Rank) + list(" by ", o.By) + list(" in order of ", o.Order)
		if o.Window != nil {
			spelt += " in " + Windows{Window: *o.Window}.String()
		}
		return spelt
	case Over:
		return map[bool]string{false: "over", true: "over in time"}[o.InTime] + list(" by ", o.By) + list(" in order of ", o.Order) + list(": ", o.Calls)
	case Unnest:
		return fmt.Sprintf("unnest %s as %s", o.List, strings.TrimSpace(o.Item.Name+" "+o.Ordinal)) + map[bool]string{true: " or null"}[o.KeepsEmpty]
	}
	return fmt.Sprint(n.Op)
}

func list[T any](before string, items []T) string {
	if len(items) == 0 {
		return ""
	}
	return before + strings.Join(Map(items, func(item T) string { return fmt.Sprint(item) }), ", ")
}

func named(spelt, name string) string {
	if NameFor(spelt) == name {
		return spelt
	}
	return spelt + " as " + name
}

func (i Item) String() string { return named(i.Expr.String(), i.Name) }

func (m Measure) String() string { return named(m.Spell(), m.Name) }

// Spell leaves out its name.
func (m Measure) Spell() string {
	argument := "*"
	if m.Argument != nil {
		argument = map[bool]string{true: "distinct "}[m.Distinct] + m.Argument.String()
	}
	if m.Fraction != 0 {
		argument += fmt.Sprint(", ", m.Fraction)
	}
	return m.Function + "(" + argument + ")"
}

func (c WindowCall) String() string { return named(c.Spell(), c.Name) }

// Spell leaves out its name.
func (c WindowCall) Spell() string {
	spelt := c.Measure.Spell()
	if c.N != 0 {
		spelt += fmt.Sprint(" ", c.N)
	}
	if c.Default != nil {
		spelt += " or " + c.Default.String()
	}
	return fmt.Sprintf("%s %s %s to %s", spelt, [...]string{"rows", "range", "groups"}[c.Frame.Unit], c.Frame.Start, c.Frame.End)
}

func (b Bound) String() string {
	way := map[bool]string{false: " preceding", true: " following"}[b.Following]
	switch {
	case b.Unbounded:
		return "unbounded" + way
	case b.Offset == nil:
		return "current"
	}
	return b.Offset.String() + way
}

func (o Order) String() string {
	spelt := o.Expr.String() + map[bool]string{true: " desc"}[o.Descending]
	if o.NullsFirst != o.Descending {
		spelt += map[bool]string{false: " nulls last", true: " nulls first"}[o.NullsFirst]
	}
	return spelt
}

func (w Windows) String() string {
	switch {
	case w.Session > 0:
		return fmt.Sprintf("sessions of %v", w.Session)
	case w.Every > 0:
		return fmt.Sprintf("windows of %v every %v", w.Size, w.Every)
	case w.Calendar != "":
		return strings.TrimSpace(fmt.Sprintf("windows of a %s %s", w.Calendar, w.Timezone))
	}
	return strings.TrimSpace(fmt.Sprintf("windows of %v %s", w.Size, w.Timezone))
}
