package vector

import "unsafe"

// Cell is a member's value in one of many records. Its End is 0 if there is none.
type Cell struct {
	// Whole is the value if that is 1 to 16 digits and no more, and otherwise -1.
	Whole      int64
	Start, End int32
}

// Records is Follow over many records where they lie, with no copy. It passes each for as long as Follow would get from
// start to a closing brace in the record's last byte, with just the given marks, and returns how many it has passed.
// Each fills a row of width cells, at the Place of its lead-ins. It may stop at any record, and without AVX2 passes none.
//
// The first record is at first, and each other stride bytes after the last, as a field is in a slice of structs.
// It may load bytes after a record's end, which decide nothing, but never from another page.
func Records(first *[]byte, stride uintptr, count int, start *LeadIn, marks uint16, cells []Cell, width int) (passed int) {
	if !HasRecords || count <= 0 {
		return 0
	}
	return recordsVector(first, stride, count, start, marks, unsafe.SliceData(cells[:count*width]), width)
}
