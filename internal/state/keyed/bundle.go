package keyed

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// A bundle is all the rows of one owner, as a spill store holds them. Only the process
// that wrote it reads it, so it has no version.
//
//	bundle = dues row...
//	row    = table index << 1 | key starts with the owner; the rest of the key; cell...

func appendBundleRow(dst, owner, key []byte, index int, t *Table, id int32) []byte {
	tag := uint64(index) << 1
	if rest, ok := bytes.CutPrefix(key, owner); ok {
		tag, key = tag|1, rest
	}
	dst = appendSized(binary.AppendUvarint(dst, tag), key)
	for _, c := range t.Values {
		switch {
		case !c.Valid[id]:
			dst = append(dst, 0)
		case c.layout == asInts && len(c.far(id)) > 0:
			dst = append(binary.AppendVarint(append(dst, farTag), c.Ints[id]), c.far(id)...)
		case c.layout == asInts:
			dst = binary.AppendVarint(append(dst, 1), c.Ints[id])
		case c.layout == asFloats:
			dst = binary.LittleEndian.AppendUint64(append(dst, 1), math.Float64bits(c.Floats[id]))
		case c.layout == asDecimals:
			dst = binary.AppendVarint(binary.AppendVarint(append(dst, 1), c.Decimals[id].HighBits()), int64(c.Decimals[id].LowBits()))
		default:
			dst = appendSized(append(dst, 1), c.blob(id))
		}
	}
	return dst
}

func appendSized(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

// bundleReader is what is left of a bundle.
type bundleReader struct{ rest, key []byte }

func (r *bundleReader) take(n int) (taken []byte) {
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *bundleReader) signed() int64 {
	n, width := binary.Varint(r.rest)
	r.take(width)
	return n
}

func (r *bundleReader) unsigned() int {
	n, width := binary.Uvarint(r.rest)
	r.take(width)
	return int(n)
}

func appendDues(dst []byte, dues Dues) []byte {
	for _, at := range dues {
		dst = binary.AppendVarint(dst, Never-at) // most are Never; it wraps, and back
	}
	return dst
}

// start reads the bundle's dues.
func (r *bundleReader) start(bundle []byte) (dues Dues) {
	r.rest = bundle
	for i := range dues {
		dues[i] = Never - r.signed()
	}
	return dues
}

// row adds the next row, as one that is stored and unchanged, to its table among some with the pager's columns.
func (r *bundleReader) row(owner []byte, tables []*Table) (index int, id int32) {
	tag := r.unsigned()
	r.key = r.key[:0]
	if tag&1 == 1 {
		r.key = append(r.key, owner...)
	}
	r.key = append(r.key, r.take(r.unsigned())...)
	t := tables[tag>>1]
	id = t.adopt(r.key)
	for _, c := range t.Values {
		tag := r.take(1)[0]
		switch c.Valid[id] = tag != 0; {
		case !c.Valid[id]:
		case tag == farTag:
			c.Ints[id] = r.signed()
			c.setFar(id, r.take(farBytes))
		case c.layout == asInts:
			c.Ints[id] = r.signed()
		case c.layout == asFloats:
			c.Floats[id] = math.Float64frombits(binary.LittleEndian.Uint64(r.take(8)))
		case c.layout == asDecimals:
			c.Decimals[id] = decimal128.New(r.signed(), uint64(r.signed()))
		default:
			c.setBlob(id, r.take(r.unsigned()))
		}
	}
	return tag >> 1, id
}

// adopt adds a row of nulls for a key that the table lacks, and does not count it as a change. The caller holds any lock.
func (t *Table) adopt(key []byte) int32 {
	id := t.keys.intern(key, t.addRow)
	t.changes, t.flags[id] = t.changes[:len(t.changes)-1], live|stored
	t.finishNewRows()
	return id
}

// only prepares to drop all but some rows of a table with no changes, in memory of
// their own. The rows get new ids when swap is called, under any lock.
func (t *Table) only(kept []int32) (swap func()) {
	fresh := t.emptyCopy()
	var key []byte
	for _, from := range kept {
		key = t.AppendKeyOf(key[:0], from)
		to := fresh.adopt(key)
		for i, cells := range fresh.Values {
			cells.Copy(to, t.Values[i], from)
		}
	}
	var byOwner *owners
	if t.committed != nil && t.committed.owners != nil {
		byOwner = newOwners(fresh, t.committed.owners.keys.keySchema.Names())
		for ids := range fresh.All(1 << 12) {
			byOwner.link(ids)
		}
		byOwner.table = t
	}
	return func() {
		t.keys, t.flags, t.free, t.rows, t.changes = fresh.keys, fresh.flags, nil, fresh.rows, nil
		for i, cells := range t.Values { // operators hold these pointers
			fresh.Values[i].blobs.guard = cells.blobs.guard
			fresh.Values[i].leader, fresh.Values[i].followers = cells.leader, cells.followers
			*cells = *fresh.Values[i]
		}
		if c := t.committed; c != nil {
			c.owners, c.open.places, c.sealed.places = byOwner, nil, nil
		}
	}
}

// Clear is Reset that also frees the memory.
func (t *Table) Clear() { t.only(nil)() }

func (t *Table) emptyCopy() *Table {
	fresh := New(t.name, t.keySchema, slices.Clone(t.Schema()[len(t.keySchema):]))
	for i, cells := range t.Values {
		if cells.leader != nil {
			fresh.Values[i].Follow(fresh.Values[slices.Index(t.Values, cells.leader)])
		}
	}
	return fresh
}
