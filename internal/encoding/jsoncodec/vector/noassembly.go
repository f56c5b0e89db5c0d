//go:build !amd64 && !arm64

package vector

const available = false

func plainVector(text []byte) int { return plainPortable(text) }

func unicodeVector(_ []byte, pos int) int { return pos }

var followVector = followPortable
