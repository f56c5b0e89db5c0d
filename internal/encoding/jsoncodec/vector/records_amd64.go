package vector

// HasRecords says that Records can pass any.
var HasRecords = available

// digitsToEnd, from any n on, is the shuffle that moves a vector's first n bytes to its end.
var digitsToEnd = [32]byte{
	0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80,
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
}

//go:noescape
func recordsVector(first *[]byte, stride uintptr, count int, start *LeadIn, marks uint16, cells *Cell, width int) (passed int)
