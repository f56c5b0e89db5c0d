package avrocodec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

type kind uint8

// Each of int, long, float and double is promoted to those after it.
const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindBytes
	kindString
	kindFixed
	kindEnum
	kindRecord
	kindArray
	kindMap
	kindUnion
)

var kindNames = []string{
	"null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed", "enum", "record", "array", "map", "union",
}

// meaning is a logical type, apart from its unit.
type meaning uint8

const (
	plain meaning = iota
	meansDate
	meansTimeOfDay
	meansTimestamp
	meansDecimal
	meansUUID
)

type annotation struct {
	kind    kind
	logical string
}

type logicalType struct {
	meaning meaning
	unit    time.Duration
}

// logicalTypes leaves out those that add nothing to the type below, as uuid does to string.
var logicalTypes = map[annotation]logicalType{
	{kindInt, "date"}:                    {meansDate, 24 * time.Hour},
	{kindInt, "time-millis"}:             {meansTimeOfDay, time.Millisecond},
	{kindLong, "time-micros"}:            {meansTimeOfDay, time.Microsecond},
	{kindLong, "timestamp-millis"}:       {meansTimestamp, time.Millisecond},
	{kindLong, "timestamp-micros"}:       {meansTimestamp, time.Microsecond},
	{kindLong, "timestamp-nanos"}:        {meansTimestamp, time.Nanosecond},
	{kindLong, "local-timestamp-millis"}: {meansTimestamp, time.Millisecond},
	{kindLong, "local-timestamp-micros"}: {meansTimestamp, time.Microsecond},
	{kindLong, "local-timestamp-nanos"}:  {meansTimestamp, time.Nanosecond},
	{kindBytes, "decimal"}:               {meaning: meansDecimal},
	{kindFixed, "decimal"}:               {meaning: meansDecimal},
	{kindFixed, "uuid"}:                  {meaning: meansUUID},
}

// node is a type. Uses of a named type share one node, so nodes may form cycles.
type node struct {
	kind kind
	logicalType
	logical          string
	precision, scale int
	size             int
	name             string
	aliases          []string
	fields           []field
	item             *node
	branches         []*node
	symbols          []string
	defaultSymbol    string
	// spells is the kind of value that a string holds, if its schema says.
	spells columnar.Kind
	// empty says that its values take no bytes. stored are the types of a record's fields that take some.
	empty, measured bool
	stored          []*node
}

type field struct {
	name         string
	aliases      []string
	typ          *node
	defaultValue any
	hasDefault   bool
}

func (n *node) String() string {
	switch {
	case n.meaning == meansDecimal:
		return fmt.Sprintf("decimal(%d,%d)", n.precision, n.scale)
	case n.meaning != plain:
		return n.logical
	case n.kind == kindFixed:
		return fmt.Sprintf("fixed(%d) %s", n.size, n.name)
	case n.kind == kindUnion:
		return fmt.Sprint(n.branches)
	}
	return strings.TrimSpace(kindNames[n.kind] + " " + n.name)
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// nullBranch is where a union has null, or -1.
func (n *node) nullBranch() int {
	return slices.IndexFunc(n.branches, func(b *node) bool { return b.kind == kindNull })
}

// choices counts a union's branches other than null.
func (n *node) choices() int {
	if n.nullBranch() >= 0 {
		return len(n.branches) - 1
	}
	return len(n.branches)
}

// measure sets empty and stored. A record that holds itself is not empty.
func (n *node) measure() {
	if n.measured {
		return
	}
	n.measured = true
	for _, f := range n.fields {
		f.typ.measure()
		if !f.typ.empty {
			n.stored = append(n.stored, f.typ)
		}
	}
	n.empty = n.kind == kindNull || n.kind == kindFixed && n.size == 0 || n.kind == kindRecord && len(n.stored) == 0
}

// graph turns the library's trees into nodes.
type graph struct {
	named map[string]*node
	fresh []*node
	// links resolve names once a whole tree is read, as a use may come before its definition.
	links []func() error
}

func (g *graph) add(tree *avro.SchemaNode) (root *node, err error) {
	g.fresh, g.links = nil, nil
	g.build(&root, tree, "")
	for _, link := range g.links {
		if err := link(); err != nil {
			return nil, err
		}
	}
	for _, n := range g.fresh {
		n.measure()
	}
	return root, nil
}

func (g *graph) build(slot **node, tree *avro.SchemaNode, namespace string) {
	index := slices.Index(kindNames, tree.Type)
	if tree.Type == "error" {
		index = int(kindRecord)
	}
	if index < 0 {
		g.links = append(g.links, func() error {
			*slot = g.named[fullName(namespace, tree.Type)]
			if *slot == nil {
				*slot = g.named[strings.TrimPrefix(tree.Type, ".")]
			}
			if *slot == nil {
				return fmt.Errorf("unknown type %q", tree.Type)
			}
			return nil
		})
		return
	}
	n := &node{kind: kind(index), logical: tree.LogicalType, precision: tree.Precision, scale: tree.Scale, size: tree.Size}
	n.logicalType = logicalTypes[annotation{n.kind, n.logical}]
	if n.meaning == meansUUID && n.size != uuidBytes || n.meaning == meansDecimal && n.precision < 1 {
		n.meaning = plain
	}
	if n.meaning == plain {
		n.nameByConnect(tree)
	}
	if n.kind == kindRecord || n.kind == kindEnum || n.kind == kindFixed {
		n.name, n.aliases = fullName(tree.Namespace, tree.Name), tree.Aliases
		*slot = g.named[n.name]
		if *slot != nil { // The library repeats the definitions in references.
			return
		}
		g.named[n.name] = n
		namespace = n.name[:max(0, strings.LastIndexByte(n.name, '.'))]
	}
	*slot, g.fresh = n, append(g.fresh, n)
	switch n.kind {
	case kindEnum:
		n.symbols, n.defaultSymbol = tree.Symbols, tree.EnumDefault
	case kindArray:
		g.build(&n.item, tree.Items, namespace)
	case kindMap:
		g.build(&n.item, tree.Values, namespace)
	case kindUnion:
		n.branches = make([]*node, len(tree.Branches))
		for i := range tree.Branches {
			g.build(&n.branches[i], &tree.Branches[i], namespace)
		}
	case kindRecord:
		n.fields = make([]field, len(tree.Fields))
		for i := range tree.Fields {
			f := &tree.Fields[i]
			value, given := f.Props[defaultProperty]
			n.fields[i] = field{name: f.Name, aliases: f.Aliases, defaultValue: value, hasDefault: given}
			g.build(&n.fields[i].typ, &f.Type, namespace)
		}
	}
}

func fullName(namespace, name string) string {
	if strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return codec.Join(namespace, name)
}
