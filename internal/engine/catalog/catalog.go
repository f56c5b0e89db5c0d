// Package catalog describes nodes' state, and reads it apart from any running partition.
package catalog

import (
	"fmt"
	"maps"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/op"
)

// StateColumn says which table a row is from, in a node that has several.
const StateColumn = "__state"

// Catalog describes one node's state to those who read it.
type Catalog struct {
	// Node has the state, and Name is what it is asked for by. They differ only in a Result.
	Node, Name string
	// Key is what its rows are looked up by.
	Key columnar.Schema
	// Shown are its tables as people see them, and Stored as the store holds them.
	Shown, Stored []TableInfo
	// Labelled says that its rows need StateColumn.
	Labelled bool
	Placement
	// Result is nil but for an inner node whose rows give its owner's. It reads the same state, and shows those.
	Result *Catalog

	of Subject
	// stages and lacksKey are set only in a Result.
	stages   []stage
	lacksKey bool
}

// Subject is a node with state, as the compiler has left it.
type Subject struct {
	Step    op.Step
	Layout  *op.Layout
	State   *op.State
	Origins *op.Origins
	Private bool
}

// TableInfo describes a table.
type TableInfo struct {
	// Name is empty for the one table that an aggregate or a ranking shows.
	Name    string
	Columns columnar.Schema
	// Identity names the columns that tell its rows apart. In a stored table they come first.
	Identity []string
	// Unkeyed says that its rows belong to the partition, and have none of the node's key.
	Unkeyed bool
	// Broadcast says that every partition has a copy.
	Broadcast bool
	// Queryable says that HTTP may show it. Internal ones it shows only by name.
	Queryable, Internal bool
	// Holds names the stored table that has exactly a shown table's rows, if one does.
	Holds string
}

// Describe opens the node to learn its tables.
func Describe(of Subject, placement Placement) (*Catalog, error) {
	c := &Catalog{Node: of.Layout.Name, Name: of.Layout.Name, Key: of.State.Key, Placement: placement, of: of}
	empty, err := c.NewExcerpt()
	if err != nil {
		return nil, err
	}
	for _, table := range empty.Tables {
		if traits := of.State.Table(table.Name()); !traits.External {
			c.Stored = append(c.Stored, TableInfo{
				Name: table.Name(), Columns: op.HeldSchema(table.Schema()), Identity: table.Schema()[:table.KeyColumns()].Names(), Holds: table.Name(),
				Unkeyed: traits.Unkeyed, Broadcast: traits.Broadcast, Queryable: !of.Private && !traits.Private, Internal: traits.Internal,
			})
		}
	}
	if of.State.Identity == nil {
		c.Shown, c.Labelled = c.Stored, of.State.Labelled || len(c.Stored) > 1
		return c, nil
	}
	shown := TableInfo{Columns: op.HeldSchema(of.Layout.Out.Columns), Identity: of.State.Identity, Queryable: !of.Private}
	// Only these keep just what they show. An average, for one, keeps a sum in its place.
	if of.State.Direct && len(c.Stored) == 1 && shown.Columns.Equal(c.Stored[0].Columns) {
		shown.Holds = c.Stored[0].Name
	}
	c.Shown = []TableInfo{shown}
	return c, nil
}

// Reflects returns the offsets that the node's state in one partition is the result of. Behind a
// repartition they are that topic's, since its rows have come from every partition of the source.
func (c *Catalog) Reflects(at Position) map[string]int64 {
	offsets := map[string]int64{}
	for _, topic := range c.of.Layout.Out.Topics {
		if offset, isSource := at.Offsets[topic]; isSource {
			offsets[topic] = offset
		} else if topic == op.Repartitioned {
			maps.Copy(offsets, at.Crossed)
		}
	}
	return offsets
}

// Table finds a shown table.
func (c *Catalog) Table(name string) (TableInfo, error) {
	var choices []string
	for _, table := range c.Shown {
		if table.Name == name {
			return table, nil
		}
		if table.Queryable && table.Name != "" {
			choices = append(choices, table.Name)
		}
	}
	if len(choices) == 0 {
		return TableInfo{}, fmt.Errorf("node %q has no named states: leave the name out", c.Name)
	}
	return TableInfo{}, fmt.Errorf("node %q has no state %q: %s", c.Name, name, suggest.Among(name, choices))
}
