//go:build !amd64

package unsnap

const available = false

func decodeVector(_, _ []byte, written, read int, _ *tagTable) (nowWritten, nowRead int) {
	return written, read
}
