package kafkabatch

import "github.com/twmb/franz-go/pkg/kmsg"

// readUsual reads on while records have no headers, and no number of more than three bytes. There is room for them.
// It stops at any fault, for readRecord to find.
func (u *Unpacker) readUsual(batch *kmsg.RecordBatch, limit int) {
	first, rest, count := len(u.records), u.rest, 0
	room := u.records[first : first+min(limit-first, int(u.left))]
	for ; count < len(room) && len(rest) >= len(head{}); count++ {
		h := (*head)(rest)
		length, at := h.number(0)
		end := at + length>>1
		if end > uint(len(rest)) || rest[end-1] != 0 { // a count of no headers
			break
		}
		timeDelta, at := h.number(at + 1) // after the attributes
		offsetDelta, at := h.number(at)
		keyLength, keyAt := h.number(at)
		keyEnd, offset := keyAt+keyLength>>1, batch.FirstOffset+int64(offsetDelta>>1)
		if (length|timeDelta|offsetDelta|keyLength) >= tooLong || (length|offsetDelta)&1 != 0 || offset < u.from || keyEnd+uint(len(head{})) > uint(len(rest)) {
			break
		}
		valueLength, at := (*head)(rest[keyEnd:]).number(0)
		valueAt, valueEnd := keyEnd+at, end-1
		if valueLength&(tooLong|1) != 0 || valueAt+valueLength>>1+1 != end || keyLength&1 != 0 && keyLength != 1 {
			break
		}
		r := &room[count]
		r.Key, r.Value, r.Headers = rest[keyAt:keyEnd:keyEnd], rest[valueAt:valueEnd:valueEnd], nil
		if keyLength == 1 { // which spells -1
			r.Key = nil
		}
		r.Offset, r.TimestampMs, rest = offset, batch.FirstTimestamp+(int64(timeDelta>>1)^-int64(timeDelta&1)), rest[end:]
	}
	for i := 0; i < count && batch.Attributes&appendTimeBit != 0; i++ {
		room[i].TimestampMs = batch.MaxTimestamp
	}
	u.records, u.rest, u.left = u.records[:first+count], rest, u.left-int32(count)
}

// head has room for four short numbers and a byte, which are then read with no check of bounds.
type head [16]byte

// tooLong is set in a number that goes on after three bytes.
const tooLong = 1 << 21

// number reads a varint, and leaves it in zigzag form.
func (h *head) number(at uint) (packed, end uint) {
	if packed = uint(h[at&15]); packed < 1<<7 {
		return packed, at + 1
	}
	if packed += (uint(h[(at+1)&15]) - 1) << 7; packed < 1<<14 {
		return packed, at + 2
	}
	return packed + (uint(h[(at+2)&15])-1)<<14, at + 3
}
