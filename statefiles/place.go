package statefiles

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/state/keyed"
)

const nameThePartitioner = "leave it empty, and name the input's with --partitioner (Partitioner in Go)"

// homes checks where a node's keys go, across its tables. A key in the wrong partition would have two totals.
type homes struct {
	// partitioner is the one that the user named, or negative.
	partitioner int
	// fitting are the partitioners that agree with every row so far. It is nil for an export, whose producer may have had its own.
	fitting []int
	byRank  map[uint64]int32
}

func (in *importer) newHomes() *homes {
	h := &homes{partitioner: slices.Index(catalog.Partitioners, in.Partitioner), byRank: map[uint64]int32{}}
	if h.partitioner >= 0 {
		h.fitting = []int{h.partitioner}
	} else if in.manifest.Version == 0 {
		for i := range catalog.Partitioners {
			h.fitting = append(h.fitting, i)
		}
	}
	return h
}

func (f *filling) place(rows *columnar.Batch, key []*columnar.Column, row int) (int32, error) {
	given := rows.Columns[len(rows.Columns)-1]
	switch isEmpty := given.IsNull(row); {
	case f.keyed && (f.catalog.Hashed || isEmpty && f.partitioner >= 0):
		return f.catalog.Place(f.partitioner, key, row, f.count), nil
	case isEmpty && f.count == 1:
		return 0, nil
	case isEmpty || given.Ints[row] < 0 || given.Ints[row] >= int64(f.count):
		return 0, fmt.Errorf("%s must be the partition, 0 to %d, that its key's records are in; or %s", partitionField.Name, f.count-1, nameThePartitioner)
	}
	partition := int32(given.Ints[row])
	if !f.keyed {
		return partition, nil
	}
	rank := catalog.Rank(keyed.AppendKey(nil, key, row))
	if home, seen := f.byRank[rank]; seen && home != partition {
		return 0, fmt.Errorf("an earlier row has its key in partition %d: a key has one", home)
	}
	f.byRank[rank] = partition
	if f.fitting != nil {
		f.fitting = slices.DeleteFunc(f.fitting, func(i int) bool { return f.catalog.Place(i, key, row, f.count) != partition })
		if len(f.fitting) == 0 {
			return 0, fmt.Errorf("its %s is not where a producer's partitioner puts the keys so far: %s", partitionField.Name, nameThePartitioner)
		}
	}
	return partition, nil
}
