package dataflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// StateColumn says which table a row is from, in a node that has several.
const StateColumn = "__state"

// Catalog describes one node's state to those who read it.
type Catalog struct {
	Node string
	// Key is what its rows are looked up by.
	Key columnar.Schema
	// Shown are its tables as people see them, and Stored as the store holds them.
	Shown, Stored []TableInfo
	// Labelled says that its rows need StateColumn.
	Labelled bool
	Placement

	node *node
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
	// Queryable says that HTTP may show it. Internal ones it shows only by name.
	Queryable, Internal bool
	// Holds names the stored table that has exactly a shown table's rows, if one does.
	Holds string
}

// Placement says which partition has a key.
type Placement struct {
	// By are the places, in the key, of the columns that decide. With none, a key can be anywhere.
	By []int
	// Hashed says that the job placed the keys itself. Otherwise a producer did, in the topic.
	Hashed bool
	Topic  string
}

// Guess returns a key's partition: for certain if Hashed, and otherwise where Java's producer would put it.
func (p Placement) Guess(key []*columnar.Column, row int, partitions int32) int32 {
	return p.Place(0, key, row, partitions)
}

// Place is Guess for a producer with the partitioner at some place in Partitioners.
func (p Placement) Place(partitioner int, key []*columnar.Column, row int, partitions int32) int32 {
	var by []*columnar.Column
	for _, at := range p.By {
		by = append(by, key[at])
	}
	if p.Hashed {
		return int32(partitionOf(keyed.AppendKey(nil, by, row), int(max(1, partitions))))
	}
	text, _ := jsoncodec.AppendKey(nil, by, row)
	return partitioners[partitioner].place(text, max(1, partitions))
}

// Rank orders keys for scans and slices, the same way in every process and at every epoch.
func Rank(spelt []byte) uint64 { return xxh3.HashSeed(spelt, 1) }

// Catalog describes the state of a node. The caller must not change it.
func (p *Plan) Catalog(name string) (*Catalog, error) {
	catalogs, err := p.Catalogs()
	if at := slices.IndexFunc(catalogs, func(c *Catalog) bool { return c.Node == name }); at >= 0 {
		return catalogs[at], nil
	} else if err == nil {
		_, err = p.StatefulNode(name)
	}
	return nil, err
}

// Catalogs describes every node that has state.
func (p *Plan) Catalogs() ([]*Catalog, error) {
	p.describing.Do(func() { p.catalogs, p.catalogErr = p.describeState() })
	return p.catalogs, p.catalogErr
}

func (p *Plan) describeState() (all []*Catalog, err error) {
	defer recoverInto(&err)
	for _, n := range p.nodes {
		if _, stateful := n.shape(); !stateful {
			continue
		}
		s, err := p.scratchSite(n)
		if err != nil {
			return nil, err
		}
		c := &Catalog{Node: n.Name, Key: heldSchema(n.stateKey()), node: n}
		c.describeTables(s)
		c.place(p)
		all = append(all, c)
	}
	return all, nil
}

// scratchSite opens one node with nothing around it, to hold some of its state.
func (p *Plan) scratchSite(n *node) (s *site, err error) {
	s = &site{node: n, partition: &Partition{plan: p}, fired: never, goal: never, closed: never}
	if custom, ok := n.Step.(*Custom); ok && custom.stateful {
		s.newTable(snapshotTable, nil, snapshotSchema) // without making or restoring the user's operator
		return s, nil
	}
	s.operator, err = n.Step.open(s)
	return s, err
}

func (n *node) stateKey() columnar.Schema {
	switch step := n.Step.(type) {
	case *Aggregate:
		return step.key
	case *Dedupe:
		return step.key
	case *Join:
		return step.key
	case *Top:
		return step.key
	case *Function:
		return step.key
	case *Filter:
		return n.updateKeySchema()
	}
	return nil
}

func (c *Catalog) describeTables(s *site) {
	f, isFunction := s.Step.(*Function)
	for _, table := range s.tables {
		info := TableInfo{Name: table.Name(), Columns: heldSchema(table.Schema()), Identity: table.Schema()[:table.KeyColumns()].Names(), Holds: table.Name(), Queryable: !s.Private}
		if isFunction && !f.describeTable(&info) {
			continue
		}
		c.Stored = append(c.Stored, info)
	}
	if _, derives := s.operator.(dumper); !derives {
		c.Shown, c.Labelled = c.Stored, isFunction || len(c.Stored) > 1
		return
	}
	shown := TableInfo{Columns: heldSchema(s.out.columns), Identity: c.Key.Names(), Queryable: !s.Private}
	if a, ok := s.Step.(*Aggregate); !ok || a.Window != nil {
		shown.Identity = append(shown.Identity, sharedNames(boundsSchema, shown.Columns)...)
	}
	if _, ranks := s.Step.(*Top); ranks {
		shown.Identity = append(shown.Identity, rankColumn)
	}
	// Only these keep just what they show. An average, for one, keeps a sum in its place.
	if a, ok := s.Step.(*Aggregate); ok && len(c.Stored) == 1 && shown.Columns.Equal(c.Stored[0].Columns) && a.Window == nil {
		shown.Holds = c.Stored[0].Name
	}
	c.Shown = []TableInfo{shown}
}

// describeTable reports false for a table that is only on its way to the user's own.
func (f *Function) describeTable(info *TableInfo) bool {
	info.Internal = strings.HasPrefix(info.Name, "__")
	info.Queryable = info.Queryable && (!info.Internal || info.Name == scope.TimersTable)
	info.Unkeyed = info.Name == broadcastsTable
	for _, d := range f.States {
		if d.Name == info.Name {
			info.Unkeyed, info.Queryable = d.Reach != scope.Keyed, info.Queryable && !d.Private
			return d.External == nil
		}
	}
	return true
}

func (c *Catalog) place(p *Plan) {
	in := c.node.inputs[0]
	if len(c.node.out.topics) > 0 {
		c.Topic = c.node.out.topics[0]
	}
	if !in.out.keeps(c.Key.Names()) {
		return
	}
	// An operator's promise says that keys have a home, and not which.
	by, hashed := in.hashedBy()
	if !hashed {
		by = in.out.placedBy
	}
	c.Hashed = hashed
	for _, name := range by {
		c.By = append(c.By, c.Key.Index(name))
	}
	if c.Topic == repartitioned {
		c.Topic = p.Repartitions[0]
	}
}

// Reflects returns the offsets that the node's state in one partition is the result of. Behind a
// repartition they are that topic's, since its rows have come from every partition of the source.
func (c *Catalog) Reflects(at Position) map[string]int64 {
	offsets := map[string]int64{}
	for _, topic := range c.node.out.topics {
		if offset, isSource := at.Offsets[topic]; isSource {
			offsets[topic] = offset
		} else if topic == repartitioned {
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
		return TableInfo{}, fmt.Errorf("node %q has no named states: leave the name out", c.Node)
	}
	return TableInfo{}, fmt.Errorf("node %q has no state %q: %s", c.Node, name, suggest.Among(name, choices))
}

// ownerIn returns the columns by which a stored table's rows are found. A table
// that is being migrated has those of the state that takes it over.
func (c *Catalog) ownerIn(table string) []string {
	if c.isUnkeyed(table) {
		return []string{}
	}
	return c.Key.Names()
}

func (c *Catalog) isUnkeyed(table string) bool {
	if f, ok := c.node.Step.(*Function); ok {
		for _, d := range f.States {
			if slices.ContainsFunc(d.Formers, func(former scope.Former) bool { return former.Name == table }) {
				table = d.Name
			}
		}
	}
	return slices.ContainsFunc(c.Stored, func(t TableInfo) bool { return t.Name == table && t.Unkeyed })
}
