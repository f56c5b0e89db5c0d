package keyed

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// A node may divide an owner's rows into parts, by a value column PartField. Each part is then paged as an owner of
// its own. Fetch brings in only the first, whose number is null, and the operator asks for the others: by number, or
// by the key of a row in them. For that the spill store lists the rows of later parts, under rowTag.
//
// Invariants:
//
//  1. An owner's later parts are numbered from 1, with no gap.
//  2. A row moves only between parts that are resident.

// PartField is null in every row of a table that lacks it.
var PartField = columnar.Field{Name: "__part", Type: columnar.Type{Kind: columnar.Int64}}

// AppendPart makes a spelt owner that of its part, from 0.
func AppendPart(owner []byte, part int) []byte {
	if part == 0 {
		return append(owner, 0)
	}
	return AppendInt(owner, int64(part))
}

// HasParts reports whether the table has PartField.
func (t *Table) HasParts() bool { return t.parts() != nil }

func (t *Table) parts() *Cells {
	if at := slices.IndexFunc(t.Values, func(c *Cells) bool { return c.Field.Name == PartField.Name }); at >= 0 {
		return t.Values[at]
	}
	return nil
}

func nullParts(rows int) *columnar.Column {
	return &columnar.Column{Type: PartField.Type, Ints: make([]int64, rows), Nulls: slices.Repeat([]bool{true}, rows)}
}

func (l *keyList) addRow(table int, key []byte) {
	l.bytes = append(append(binary.BigEndian.AppendUint32(append(l.bytes, rowTag), sliceHash(key)), byte(table)), key...)
	l.ends = append(l.ends, len(l.bytes))
}

// FetchPart makes one part resident. It takes a nil Pager, as do the three methods after it.
func (p *Pager) FetchPart(spelt []byte) error {
	if !p.HasSpilled() || p.resident.FindOne(spelt) != Missing {
		return nil
	}
	p.wanted.reset()
	p.wanted.addOwner(spelt)
	return p.load()
}

// WantRow notes a key for FetchRows.
func (p *Pager) WantRow(t *Table, key []byte) {
	if p.ColdRows() > 0 {
		p.wantedRows.addRow(slices.Index(p.tables, t), key)
	}
}

// FetchRows makes resident the later parts that have any of the wanted rows.
func (p *Pager) FetchRows() error {
	if p == nil || p.wantedRows.len() == 0 {
		return nil
	}
	p.wanted.reset()
	err := p.store.Get(p.wantedRows.sorted(), func(_ int, part []byte) {
		if p.resident.FindOne(part) == Missing {
			p.wanted.addOwner(part)
		}
	})
	p.wantedRows.reset()
	if err != nil {
		return err
	}
	return p.load()
}

// Unlist is for a row that leaves the later parts. Its entry would do no harm, but would stay on disk for good.
func (p *Pager) Unlist(t *Table, id int32) {
	if p.HasSpilled() {
		p.spelt = t.AppendKeyOf(p.spelt[:0], id)
		p.unlisted.addRow(slices.Index(p.tables, t), p.spelt)
	}
}

// listRows brings the spill store's list up to date for the parts that leave.
func (e *eviction) listRows() error {
	unlistErr := e.store.Write(func(yield func(key, value []byte) bool) {
		for _, key := range e.unlisted.sorted() {
			if !yield(key, nil) {
				return
			}
		}
	})
	e.unlisted = keyList{}
	var keys keyList
	var owners []int32
	for table, t := range e.tables {
		parts := t.parts()
		for owner := int32(0); parts != nil && int(owner) < len(e.leaves); owner++ {
			for _, r := range e.rowsOf(owner) {
				if e.leaves[owner] && int(r.table) == table && parts.Valid[r.id] {
					e.spelt = t.AppendKeyOf(e.spelt[:0], r.id)
					keys.addRow(table, e.spelt)
					owners = append(owners, owner)
				}
			}
		}
	}
	return errors.Join(unlistErr, e.store.Write(func(yield func(key, value []byte) bool) {
		for at := range keys.ascending() {
			e.spelt = e.owners.AppendKeyOf(e.spelt[:0], owners[at])
			if !yield(keys.key(at), e.spelt) {
				return
			}
		}
	}))
}

// copyColdParts is CopyCold for owners in parts, given the keys that their bundles would have without.
func (p *Pager) copyColdParts(keys [][]byte, tables []*Table) error {
	const tooManyRows = 1 << 18 // for any reader, which then gives up
	isFull := func(t *Table) bool { return t.Len() > tooManyRows }
	for _, key := range keys {
		for part, exists := 0, true; exists && !slices.ContainsFunc(tables, isFull); part++ {
			spelt := AppendPart(slices.Clip(key[bundleKeyBytes:]), part)
			if p.resident.FindOne(spelt) != Missing {
				continue
			}
			var wanted keyList
			wanted.addOwner(spelt)
			found, err := p.copyBundles(&wanted, tables)
			if err != nil {
				return err
			}
			exists = found > 0
		}
	}
	return nil
}

// wholeOwner returns the owner that a spelt part is of, if that is its first. Scratch has the pager's owner columns.
func wholeOwner(part []byte, scratch *columnar.Batch) (owner []byte, isFirst bool) {
	scratch.Truncate(0)
	number := ReadKey(part, scratch.Columns[:len(scratch.Columns)-1])
	return part[:len(part)-len(number)], number[0] == 0
}
