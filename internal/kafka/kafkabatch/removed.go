package kafkabatch

import "github.com/varve-stream/varve/internal/base/record"

// FirstRemoved returns the first offset whose record compaction has removed, or -1. A batch
// that is gone altogether may have been a marker or aborted, but nothing is left to say so.
func (f *Fetched) FirstRemoved() (int64, error) {
	for _, batch := range f.batches {
		if f.hasGap && batch.FirstOffset > f.gap {
			break
		}
		if batch.NumRecords > batch.LastOffsetDelta {
			continue
		}
		thinned := Unpacker{Fetched: Fetched{from: f.from, batches: []fetchedBatch{batch}}}
		next := max(f.from, batch.FirstOffset)
		for !thinned.Done() {
			const someRecords = 2048
			records, _, err := thinned.Read(someRecords)
			if err != nil {
				return 0, err
			}
			next = firstAbsent(records, next)
			thinned.Release()
		}
		if next <= batch.FirstOffset+int64(batch.LastOffsetDelta) {
			return next, nil
		}
	}
	if f.hasGap {
		return f.gap, nil
	}
	return -1, nil
}

// noteGap says that the record at an offset is gone.
func (f *Fetched) noteGap(offset int64) {
	if !f.hasGap {
		f.gap = offset
		f.hasGap = true
	}
}

// firstAbsent returns the first offset, from one on, that the records lack.
func firstAbsent(records []record.In, offset int64) int64 {
	for _, r := range records {
		if r.Offset == offset {
			offset++
		}
	}
	return offset
}
