package scope

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// FormerTables returns the tables that a load fills with state to be migrated.
func (s *Scope) FormerTables() (tables []*keyed.Table) {
	for _, st := range s.stores {
		tables = append(tables, st.formers...)
	}
	return tables
}

// Migrate moves the rows that a load has put in former states to those that take them over.
func (s *Scope) Migrate() error {
	for _, st := range s.stores {
		if err := st.migrate(); err != nil {
			return err
		}
	}
	return nil
}

func (st *store) migrate() error {
	converted := columnar.NewBatch(st.Values)
	for i, table := range st.formers {
		former := st.Formers[i]
		old := columnar.NewBatch(former.Values)
		for ids := range table.All(1) {
			id := st.copyRow(table, ids[0], table.AppendKeyOf(nil, ids[0]), former.Convert == nil)
			if former.Convert == nil {
				continue
			}
			old.Truncate(0)
			converted.Truncate(0)
			for at, column := range old.Columns {
				table.Values[at].Gather(column, ids)
			}
			if err := former.Convert(old.Columns, converted.Columns); err != nil {
				return fmt.Errorf("migrating state %q to %q: %w. Nothing has changed: make the function take every stored value", former.Name, st.Name, redact.Mark(err))
			}
			for at, column := range converted.Columns {
				st.table.Values[at].Set(id, column, 0)
			}
		}
		table.Clear()
	}
	return nil
}

// copyRow adds another table's row under a key: its time of writing, and perhaps its values.
func (st *store) copyRow(from *keyed.Table, row int32, key []byte, withValues bool) int32 {
	id, _ := st.table.InternOne(key)
	for at := 0; withValues && at < len(st.Values); at++ {
		st.table.Values[at].Copy(id, from.Values[at], row)
	}
	if st.written != nil {
		st.written.Copy(id, from.Values[len(from.Values)-1], row)
	}
	return id
}

// Reshare gives a scope that has no keyed state its share of what the same
// node held in every partition, when there are now count partitions.
func (s *Scope) Reshare(before []*Scope, partition, count int) {
	lengths := map[*Declaration]int64{}
	for at, st := range s.stores {
		if st.Reach == Keyed {
			continue // new in this version of the job, and empty
		}
		st.clear()
		switch {
		case partition >= count:
		case st.Reach == Broadcast:
			from := before[0].stores[at].table
			for ids := range from.All(1) {
				st.copyRow(from, ids[0], from.AppendKeyOf(nil, ids[0]), true)
			}
		case st.Counts == nil:
			dealt := 0
			for _, old := range before {
				for _, id := range old.stores[at].elements() {
					dealt++
					if st.Reach == Union || (dealt-1)%count == partition {
						st.copyRow(old.stores[at].table, id, keyed.AppendInt(nil, lengths[st.Declaration]), true)
						lengths[st.Declaration]++
					}
				}
			}
		case lengths[st.Counts] > 0:
			id, _ := st.table.InternOne(nil)
			st.table.Values[0].Ints[id], st.table.Values[0].Valid[id] = lengths[st.Counts], true
		}
		st.index((*keyed.Table).Live, s.Wall)
	}
}

func (st *store) clear() {
	for _, id := range st.table.Live() {
		st.remove(id)
	}
}

// elements returns the rows of a partition's list, oldest first.
func (st *store) elements() []int32 {
	index := func(id int32) int64 {
		_, spelt := st.owner(id)
		n, _ := keyed.ReadInt(spelt)
		return n
	}
	return slices.SortedFunc(slices.Values(st.members[""]), func(a, b int32) int { return cmp.Compare(index(a), index(b)) })
}
