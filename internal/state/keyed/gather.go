package keyed

import (
	"encoding/binary"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Gather appends the given rows to a batch whose schema starts with the table's.
func (t *Table) Gather(into *columnar.Batch, ids []int32) {
	t.GatherKeys(into.Columns[:len(t.keySchema)], ids)
	for i, cells := range t.Values {
		cells.Gather(into.Columns[len(t.keySchema)+i], ids)
	}
	into.Rows += len(ids)
}

// GatherKeys appends the keys of the given rows to the key columns.
func (t *Table) GatherKeys(into []*columnar.Column, ids []int32) {
	if t.keys.oneInt && !t.keys.hadNull {
		into[0].Ints = appendChosen(into[0].Ints, t.keys.ints, ids)
		return
	}
	for _, id := range ids {
		switch {
		case !t.keys.oneInt:
			key := t.keys.encoded.get(id)
			for _, column := range into {
				if key[0] == 1 && layoutOf(column.Type) == asInts {
					column.Ints, key = append(column.Ints, int64(binary.LittleEndian.Uint64(key[1:]))), key[speltIntBytes:]
				} else {
					key = readValue(key, column)
				}
			}
		case t.flags[id]&nullKey != 0:
			into[0].AppendNull()
		default:
			into[0].Ints = append(into[0].Ints, t.keys.ints[id])
		}
	}
}

// Gather appends the given cells to a column.
func (c *Cells) Gather(into *columnar.Column, ids []int32) {
	switch {
	case c.layout == asEncoded || c.HasClamped() || c.hasNull(ids):
		c.gatherSingly(into, ids)
	case c.layout == asInts:
		into.Ints = appendChosen(into.Ints, c.Ints, ids)
	case c.layout == asFloats:
		into.Floats = appendChosen(into.Floats, c.Floats, ids)
	case c.layout == asDecimals:
		into.Decimals = appendChosen(into.Decimals, c.Decimals, ids)
	default:
		c.reserveBytes(into, ids)
		for _, id := range ids {
			into.AppendBytes(c.blob(id))
		}
	}
}

func (c *Cells) hasNull(ids []int32) bool {
	return slices.ContainsFunc(ids, func(id int32) bool { return !c.Valid[id] })
}

func (c *Cells) reserveBytes(into *columnar.Column, ids []int32) {
	size := 0
	for _, id := range ids {
		size += len(c.blob(id))
	}
	into.Data, into.Offsets = reserve(into.Data, size), reserve(into.Offsets, len(ids))
}

func (c *Cells) gatherSingly(into *columnar.Column, ids []int32) {
	if c.layout == asBytes {
		c.reserveBytes(into, ids)
	}
	for _, id := range ids {
		switch {
		case !c.Valid[id]:
			into.AppendNull()
		case c.HasClamped():
			into.AppendTime(c.time(id))
		case c.layout == asInts:
			into.Ints = append(into.Ints, c.Ints[id])
		case c.layout == asFloats:
			into.Floats = append(into.Floats, c.Floats[id])
		case c.layout == asDecimals:
			into.Decimals = append(into.Decimals, c.Decimals[id])
		case c.layout == asBytes:
			into.AppendBytes(c.blob(id))
		default:
			readValue(c.blob(id), into)
		}
	}
}

// appendChosen has no branch that waits for a value, so cache misses overlap.
func appendChosen[T any](to, from []T, ids []int32) []T {
	to = reserve(to, len(ids))
	added := to[len(to):][:len(ids)]
	for i, id := range ids {
		added[i] = from[id]
	}
	return to[:len(to)+len(ids)]
}
