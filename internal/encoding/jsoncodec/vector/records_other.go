//go:build !amd64

package vector

// HasRecords says that Records can pass any.
var HasRecords = false

func recordsVector(*[]byte, uintptr, int, *LeadIn, uint16, *Cell, int) (passed int) { return 0 }
