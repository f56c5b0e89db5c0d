// Package cutwire holds the key layout and primitives that cut records share
// with the rest of a control topic. Integers are big-endian, and a string is a
// 16-bit length and UTF-8.
package cutwire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// KindCut is the kind of a cut record.
const KindCut = 2

// ErrShort is the error for a record that ends early.
var ErrShort = errors.New("the record is cut short")

// Key is what every record's key starts with.
type Key struct {
	Kind  int16
	Group string
	Epoch int64
}

// Append appends the key, at version 0.
func (k Key) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(AppendVersion(dst), uint16(k.Kind))
	return binary.BigEndian.AppendUint64(AppendString(dst, k.Group), uint64(k.Epoch))
}

// AppendVersion appends the layout's version.
func AppendVersion(dst []byte) []byte { return append(dst, 0, 0) }

// AppendString appends a string of at most 32,767 bytes.
func AppendString(dst []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(s))), s...)
}

// Reader consumes bytes. After its first error it returns zeros.
type Reader struct {
	Rest []byte
	Err  error
}

func (r *Reader) take(n int) []byte {
	if r.Err == nil && (n < 0 || n > len(r.Rest)) {
		r.Err = ErrShort
	}
	if r.Err != nil {
		return nil
	}
	taken := r.Rest[:n]
	r.Rest = r.Rest[n:]
	return taken
}

// Int reads a signed integer of the given width in bytes.
func (r *Reader) Int(width int) int64 {
	var value int64
	for _, b := range r.take(width) {
		value = value<<8 | int64(b)
	}
	return value << (64 - 8*width) >> (64 - 8*width)
}

// Text reads a string.
func (r *Reader) Text() string { return string(r.take(int(r.Int(2)))) }

// Count reads an array's length, which cannot exceed the bytes that are left.
func (r *Reader) Count() int {
	count := int(r.Int(4))
	if r.Err == nil && (count < 0 || count > len(r.Rest)) {
		r.Err = ErrShort
	}
	if r.Err != nil {
		return 0
	}
	return count
}

// Version reads the layout's version and refuses a newer one.
func (r *Reader) Version() {
	if version := r.Int(2); version != 0 {
		r.Err = fmt.Errorf("the record has layout version %d, and this build reads version 0: upgrade Varve", version)
	}
}

// Kind reads a key's version and kind.
func (r *Reader) Kind() int16 {
	r.Version()
	return int16(r.Int(2))
}
