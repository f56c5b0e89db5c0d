package unsnap

import "golang.org/x/sys/cpu"

var available = cpu.X86.HasAVX2 && cpu.X86.HasBMI2

// decodeVector stops before an element that is unusual or wrong, or when either slice has no more than the margin left.
// Both must have more to begin with. It leaves rubbish after what it has written, but inside plain.
//
//go:noescape
func decodeVector(plain, block []byte, written, read int, tags *tagTable) (nowWritten, nowRead int)
