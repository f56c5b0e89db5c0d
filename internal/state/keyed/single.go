package keyed

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/varve-stream/varve/columnar"
)

// Users' code asks for one key at a time, spelt as AppendKey spells it.

// InternOne is Intern for one key. It also reports whether the key is new.
func (t *Table) InternOne(key []byte) (id int32, isNew bool) {
	if id = t.keys.peek(key); id != Missing {
		return id, false
	}
	t.growIndex(1)
	t.makeRoom(1)
	t.committed.acquire()
	defer t.committed.release()
	id = t.keys.intern(key, t.addRow)
	t.finishNewRows()
	return id, true
}

// FindOne is Find for one key.
func (t *Table) FindOne(key []byte) int32 { return t.keys.peek(key) }

// peek finds one key and writes nothing, so any number of readers may call it. It takes any bytes.
func (k *keys) peek(key []byte) int32 {
	switch {
	case !k.oneInt:
		hash := k.hashBytes(key)
		return idIn(k.index.slots[k.slotOfEncoded(key, hash, k.index.home(hash))])
	case len(key) != speltIntBytes:
		return k.nullID
	}
	value, _ := ReadInt(key)
	hash := k.hashInt(value)
	return idIn(k.index.slots[k.slotOfInt(value, hash, k.index.home(hash))])
}

// AppendKeyOf appends a row's key, as AppendKey spells it.
func (t *Table) AppendKeyOf(dst []byte, id int32) []byte {
	switch {
	case !t.keys.oneInt:
		return append(dst, t.keys.encoded.get(id)...)
	case t.flags[id]&nullKey != 0:
		return append(dst, 0)
	}
	return AppendInt(dst, t.keys.ints[id])
}

// AppendInt spells an integer or a time as AppendKey does.
func AppendInt(dst []byte, n int64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, 1), uint64(n))
}

// ReadInt reads what AppendInt spelt, and returns what follows it.
func ReadInt(spelt []byte) (int64, []byte) {
	return int64(binary.LittleEndian.Uint64(spelt[1:])), spelt[speltIntBytes:]
}

// ReadKey appends to the columns the values that start a spelt key, and returns the rest of it.
func ReadKey(key []byte, into []*columnar.Column) []byte {
	for _, column := range into {
		key = readValue(key, column)
	}
	return key
}

// Holds reports whether a cell has the value of one row of a column.
func (c *Cells) Holds(id int32, from *columnar.Column, row int) bool {
	if from.IsNull(row) || !c.Valid[id] {
		return from.IsNull(row) && !c.Valid[id]
	}
	switch c.layout {
	case asInts:
		return c.Ints[id] == from.Ints[row] && bytes.Equal(c.far(id), c.farOf(from, row))
	case asFloats:
		return math.Float64bits(c.Floats[id]) == math.Float64bits(from.Floats[row])
	case asDecimals:
		return c.Decimals[id] == from.Decimals[row]
	case asBytes:
		return bytes.Equal(c.blob(id), from.Bytes(row))
	}
	c.scratch = appendValue(c.scratch[:0], from, row, false)
	return bytes.Equal(c.blob(id), c.scratch)
}

// SameRow reports whether two rows of like columns hold the same values.
func SameRow(a []*columnar.Column, rowA int, b []*columnar.Column, rowB int) bool {
	var spaceA, spaceB [64]byte
	for i := range a {
		if !bytes.Equal(appendValue(spaceA[:0], a[i], rowA, false), appendValue(spaceB[:0], b[i], rowB, false)) {
			return false
		}
	}
	return true
}
