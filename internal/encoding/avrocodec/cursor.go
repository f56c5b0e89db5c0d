package avrocodec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// maxSkipDepth bounds how deep a value that is not wanted may nest.
const maxSkipDepth = 1000

var (
	errTruncated = errors.New("the Avro data ends early: it is cut short, or was written with another schema")
	errVarint    = errors.New("invalid Avro number: it has more than 64 bits")
	errTooDeep   = fmt.Errorf("the value nests more than %d deep", maxSkipDepth)
	errExpanded  = fmt.Errorf("the record's defaults and enum symbols take more than %d bytes: split it into several", codec.MaxRecordBytes)
)

// cursor reads Avro's binary encoding. After its first error every read returns zero.
type cursor struct {
	data []byte
	pos  int
	err  error
	// located says that err names its field.
	located bool
	// These count work that the record's size does not bound: the slots that it
	// added to columns, the bytes that came from schemas, and the records skipped.
	values, expanded, skipped int
}

func (r *cursor) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.pos = len(r.data)
}

func (r *cursor) check(err error) {
	if err != nil {
		r.fail(err)
	}
}

func (r *cursor) long() int64 {
	if rest := r.data[r.pos:]; len(rest) >= 8 {
		// A number of up to 8 bytes ends at the first clear high bit. Its groups of 7 bits close up in three rounds.
		word := binary.LittleEndian.Uint64(rest)
		if ends := ^word & 0x8080808080808080; ends != 0 {
			r.pos += bits.TrailingZeros64(ends)/8 + 1
			word &= ends ^ (ends - 1)
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
			return int64(word>>1) ^ -int64(word&1)
		}
	}
	var word uint64
	for i, b := range r.data[r.pos:] {
		if i == binary.MaxVarintLen64-1 && b > 1 {
			r.fail(errVarint)
			return 0
		}
		word |= uint64(b&0x7f) << (7 * uint(i) & 63)
		if b < 0x80 {
			r.pos += i + 1
			return int64(word>>1) ^ -int64(word&1)
		}
	}
	r.fail(errTruncated)
	return 0
}

// whole reads an int or a long.
func (r *cursor) whole(k kind) int64 { return r.fit(r.long(), k) }

func (r *cursor) fit(value int64, k kind) int64 {
	if k == kindInt && value != int64(int32(value)) {
		r.fail(fmt.Errorf("%d is too large for an Avro int", value))
		return 0
	}
	return value
}

// floating reads a float or a double.
func (r *cursor) floating(k kind) float64 {
	if k == kindFloat {
		if b := r.take(4); b != nil {
			return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	} else if b := r.take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

func (r *cursor) boolean() int64 {
	b := r.take(1)
	if b == nil {
		return 0
	}
	if b[0] > 1 {
		r.fail(fmt.Errorf("invalid Avro boolean %d", b[0]))
	}
	return int64(b[0])
}

func (r *cursor) take(size int64) []byte {
	if uint64(size) > uint64(len(r.data)-r.pos) {
		r.fail(errTruncated)
		return nil
	}
	r.pos += int(size)
	return r.data[r.pos-int(size) : r.pos]
}

// blob reads a string, bytes or a fixed.
func (r *cursor) blob(n *node) []byte {
	if n.kind == kindFixed {
		return r.take(int64(n.size))
	}
	return r.sized()
}

func (r *cursor) sized() []byte {
	// Most lengths take one byte, and are even because they are not negative.
	if rest := r.data[r.pos:]; len(rest) > 0 && rest[0]&0x81 == 0 && int(rest[0]>>1) < len(rest) {
		end := 1 + int(rest[0]>>1)
		r.pos += end
		return rest[1:end]
	}
	size := r.long()
	if size < 0 {
		r.fail(fmt.Errorf("invalid Avro length %d", size))
	}
	return r.take(size)
}

// index reads which of count branches or symbols follows. It returns -1 after an error.
func (r *cursor) index(count int, of string) int {
	i := r.long()
	if uint64(i) >= uint64(count) {
		r.fail(fmt.Errorf("invalid index %d in an Avro %s of %d", i, of, count))
	}
	if r.err != nil {
		return -1
	}
	return int(i)
}

// block reads how many items of an array or map follow, each of which will take
// width slots. It returns 0 at the end, and after an error.
func (r *cursor) block(n *node, width int) int {
	count := r.long()
	if count < 0 {
		count = -count
		if size := r.long(); uint64(size) > uint64(len(r.data)-r.pos) {
			r.fail(fmt.Errorf("invalid size %d of an Avro block", size))
		}
	}
	switch free := n.kind == kindArray && n.item.empty; {
	case count < 0, !free && count > int64(len(r.data)-r.pos):
		r.fail(errTruncated)
	case free && count > cell.MaxPerRecord:
		r.fail(cell.ErrTooMany)
	case free:
		r.spend(int(count)*max(width, 1), 0)
	default:
		r.spend(int(count)*width, 0)
	}
	if r.err != nil {
		return 0
	}
	return int(count)
}

func (r *cursor) spend(values, bytes int) {
	r.values += values
	if r.values > cell.MaxPerRecord {
		r.fail(cell.ErrTooMany)
	}
	r.expanded += bytes
	if r.expanded > codec.MaxRecordBytes {
		r.fail(errExpanded)
	}
}

// skip passes a value, and checks only what it needs to find the end.
func (r *cursor) skip(n *node, depth int) {
	if depth > maxSkipDepth {
		r.fail(errTooDeep)
		return
	}
	switch n.kind {
	case kindBoolean:
		r.take(1)
	case kindInt, kindLong, kindEnum:
		r.long()
	case kindFloat:
		r.take(4)
	case kindDouble:
		r.take(8)
	case kindBytes, kindString, kindFixed:
		r.blob(n)
	case kindUnion:
		if i := r.index(len(n.branches), "union"); i >= 0 {
			r.skip(n.branches[i], depth)
		}
	case kindRecord:
		r.skipped++
		if r.skipped > codec.MaxRecordBytes {
			r.fail(cell.ErrTooMany)
		}
		for i := 0; i < len(n.stored) && r.err == nil; i++ {
			r.skip(n.stored[i], depth+1)
		}
	case kindArray, kindMap:
		for count := r.block(n, 0); count > 0; count = r.block(n, 0) {
			for ; count > 0 && r.err == nil && (n.kind == kindMap || !n.item.empty); count-- {
				if n.kind == kindMap {
					r.sized()
				}
				r.skip(n.item, depth+1)
			}
		}
	}
}
