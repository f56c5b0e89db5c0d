//go:build amd64 || arm64

package vector

import "golang.org/x/sys/cpu"

var available = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 || cpu.ARM64.HasASIMD

// plainVector needs at least Width bytes. Its last read overlaps the one before, and so ends where text does.
//
//go:noescape
func plainVector(text []byte) int

// unicodeVector starts after a character of several bytes, with at least Width more to come. It stops at the
// first byte that cannot go on verbatim text, at a character of four bytes, or with fewer than Width left.
//
//go:noescape
func unicodeVector(text []byte, pos int) int

func followVector(data []byte, pos int, previous *LeadIn) (end int, last *LeadIn, marks uint16, matched bool)
