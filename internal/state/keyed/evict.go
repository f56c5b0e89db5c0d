package keyed

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/spill"
)

var errUnfetched = errors.New("a key's state was written without being fetched")

// eviction is one pass over all the rows in memory.
type eviction struct {
	*Pager
	// owners is the pager's resident, or is made for its first eviction.
	owners *Table
	// rows lists every row by owner: those of owner i are from starts[i] up to starts[i+1].
	rows   []tableRow
	starts []int32
	leaves []bool // by owner
	// mostBytes bounds a bundle.
	mostBytes int64
}

type tableRow struct{ table, id int32 }

// Evict keeps the most used owners, up to a fraction of what is in memory, and spills the rest.
// No table may have changes, nor any in flight. After an error the tables must be dropped.
func (p *Pager) Evict(budget *spill.Budget, keep float64) error {
	return p.evict(budget, keep, !p.HasSpilled())
}

// SpillAll spills all that a load has put in the tables, whose owners the spill store does not have. It forgets their changes.
func (p *Pager) SpillAll(budget *spill.Budget) error {
	for _, t := range p.tables {
		t.Settle()
	}
	return p.evict(budget, 0, true)
}

func (p *Pager) evict(budget *spill.Budget, keep float64, unfetched bool) error {
	e := eviction{Pager: p, owners: p.resident, mostBytes: cmp.Or(budget.MaxKeyBytes, math.MaxInt64)}
	if unfetched {
		e.owners = New("resident", p.owner, nil)
	}
	if err := e.group(unfetched); err != nil {
		return err
	}
	if !p.HasSpilled() { // a reader takes an owner that is resident from memory, and so far all are
		p.locked(func() { p.store, p.resident = budget.NewStore(), e.owners })
	}
	if unfetched {
		p.residents = slices.Repeat([]resident{{dues: noDues}}, e.owners.Len())
	}
	e.choose(keep)
	if err := e.spill(); err != nil {
		return err
	}
	if p.hasParts {
		if err := e.listRows(); err != nil {
			return err
		}
	}
	e.drop()
	p.indexer.Reindex()
	return nil
}

// group sorts the rows by owner, by counting.
func (e *eviction) group(unfetched bool) error {
	_, count := e.Bytes()
	all, ownerOf := make([]tableRow, 0, count), make([]int32, 0, count)
	key := columnar.NewBatch(e.owner)
	for index, t := range e.tables {
		if len(t.changes) > 0 {
			return fmt.Errorf("table %q has changes that are not saved", t.name)
		}
		gather := t.ownerGatherer(key)
		for ids := range t.All(1 << 12) {
			gather(ids)
			ownerOf = extend(ownerOf, len(all)+len(ids))
			if unfetched {
				e.owners.Intern(key.Columns, ownerOf[len(all):])
				e.owners.Settle()
			} else if e.owners.Find(key.Columns, ownerOf[len(all):]); slices.Contains(ownerOf[len(all):], Missing) {
				return errUnfetched
			}
			for _, id := range ids {
				all = append(all, tableRow{int32(index), id})
			}
		}
	}
	e.starts, e.rows = make([]int32, e.owners.Len()+2), make([]tableRow, len(all))
	for _, owner := range ownerOf {
		e.starts[owner+2]++
	}
	for i := 2; i < len(e.starts); i++ {
		e.starts[i] += e.starts[i-1]
	}
	for i, owner := range ownerOf {
		e.rows[e.starts[owner+1]] = all[i]
		e.starts[owner+1]++
	}
	return nil
}

// ownerGatherer returns what replaces a batch's rows with the owners of some of the table's.
func (t *Table) ownerGatherer(into *columnar.Batch) func(ids []int32) {
	schema, key := t.Schema(), columnar.NewBatch(t.keySchema)
	var values []int
	for i, f := range into.Schema {
		if at := schema.Index(f.Name); at >= 0 && at < len(t.keySchema) {
			key.Columns[at] = into.Columns[i]
		} else {
			values = append(values, i)
		}
	}
	return func(ids []int32) {
		into.Truncate(0)
		key.Truncate(0)
		t.GatherKeys(key.Columns, ids)
		for _, i := range values {
			if at := schema.Index(into.Schema[i].Name); at >= 0 {
				t.Values[at-len(t.keySchema)].Gather(into.Columns[i], ids)
			} else {
				*into.Columns[i] = *nullParts(len(ids))
			}
		}
	}
}

func (e *eviction) rowsOf(owner int32) []tableRow { return e.rows[e.starts[owner]:e.starts[owner+1]] }

// choose keeps no owner that has been used only once, since most cold keys are.
func (e *eviction) choose(keep float64) {
	var weights [math.MaxUint8 + 1]int
	for owner, r := range e.residents {
		weights[r.uses] += 1 + len(e.rowsOf(int32(owner)))
	}
	room, least := int(keep*float64(len(e.rows)+len(e.residents))), math.MaxUint8
	for ; least > 2 && weights[least] <= room; least-- {
		room -= weights[least]
	}
	e.leaves = make([]bool, len(e.residents))
	for owner, r := range e.residents {
		weight := 1 + len(e.rowsOf(int32(owner)))
		e.leaves[owner] = int(r.uses) < least || int(r.uses) == least && weight > room
		if !e.leaves[owner] && int(r.uses) == least {
			room -= weight
		}
	}
}

func (e *eviction) spill() (err error) {
	// Room for integer keys, so that the usual list never grows.
	keys := keyList{bytes: make([]byte, 0, len(e.leaves)*(bundleKeyBytes+speltIntBytes)), ends: make([]int, 0, len(e.leaves))}
	owners := make([]int32, 0, len(e.leaves))
	for owner, leaves := range e.leaves {
		if leaves && (e.residents[owner].spilled || len(e.rowsOf(int32(owner))) > 0) {
			e.spelt = e.owners.AppendKeyOf(e.spelt[:0], int32(owner))
			keys.addOwner(e.spelt)
			owners = append(owners, int32(owner))
		}
	}
	duesOf := make([]func(int32) Dues, len(e.tables))
	for i, t := range e.tables {
		duesOf[i] = e.indexer.Dues(t)
	}
	var dues [len(noDues)]dueChanges
	var bundle, rowKey []byte
	writeErr := e.store.Write(func(yield func(key, value []byte) bool) {
		for at := range keys.ascending() {
			key, owner, due := keys.key(at), owners[at], noDues
			for _, r := range e.rowsOf(owner) {
				if duesOf[r.table] != nil {
					own := duesOf[r.table](r.id)
					due = Dues{min(due[0], own[0]), min(due[1], own[1])}
				}
			}
			for clock := range dues {
				dues[clock].note(clock, key[bundleKeyBytes:], e.residents[owner].dues[clock], due[clock])
				if due[clock] <= e.next[clock] {
					e.scanned[clock] = nil
				}
			}
			e.next = Dues{min(e.next[0], due[0]), min(e.next[1], due[1])}
			bundle = appendDues(bundle[:0], due)
			for _, r := range e.rowsOf(owner) {
				rowKey = e.tables[r.table].AppendKeyOf(rowKey[:0], r.id)
				bundle = appendBundleRow(bundle, key[bundleKeyBytes:], rowKey, int(r.table), e.tables[r.table], r.id)
			}
			value := bundle
			e.coldRows += int64(len(e.rowsOf(owner)))
			if len(e.rowsOf(owner)) == 0 {
				value = nil
			}
			if int64(len(value)) > e.mostBytes {
				err = fmt.Errorf("one key has %d KiB of state, and a key must fit in memory: raise --state-memory to three times that or more", len(value)>>10)
			}
			if err != nil || !yield(key, value) {
				return
			}
		}
	})
	if err = errors.Join(err, writeErr); err != nil {
		return err
	}
	return errors.Join(dues[0].write(e.store), dues[1].write(e.store))
}

// dueChanges are entries to add to the spill store's order of dues by one clock, or to take out.
type dueChanges struct {
	keys  keyList
	added []bool
}

func (d *dueChanges) note(clock int, owner []byte, was, is int64) {
	for i, at := range [2]int64{was, is} {
		if at != Never && was != is {
			d.keys.addDue(clock, at, owner)
			d.added = append(d.added, i == 1)
		}
	}
}

func (d *dueChanges) write(store spill.Store) error {
	return store.Write(func(yield func(key, value []byte) bool) {
		for at := range d.keys.ascending() {
			var value []byte
			if d.added[at] {
				value = []byte{}
			}
			if !yield(d.keys.key(at), value) {
				return
			}
		}
	})
}

// drop leaves in memory only the owners that stay. Readers see all of that happen at once.
func (e *eviction) drop() {
	kept, owners, residents := make([][]int32, len(e.tables)), New("resident", e.owner, nil), e.residents[:0]
	var spelt []byte
	for owner, r := range e.residents {
		if e.leaves[owner] {
			continue
		}
		r.uses /= 2
		spelt, residents = e.owners.AppendKeyOf(spelt[:0], int32(owner)), append(residents, r)
		owners.adopt(spelt)
		for _, row := range e.rowsOf(int32(owner)) {
			kept[row.table] = append(kept[row.table], row.id)
		}
	}
	var swaps []func()
	for i, t := range e.tables {
		swaps = append(swaps, t.only(kept[i]))
	}
	e.residents = slices.Clone(residents)
	e.locked(func() {
		for _, swap := range swaps {
			swap()
		}
		e.resident = owners
	})
}
