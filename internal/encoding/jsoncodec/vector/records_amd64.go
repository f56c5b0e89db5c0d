package vector

// HasRecords says that Records can pass any.
var HasRecords = available

//go:noescape
func recordsVector(first *[]byte, stride uintptr, count int, start *LeadIn, marks uint16, cells *Cell, width int) (passed int)
