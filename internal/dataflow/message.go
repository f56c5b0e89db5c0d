package dataflow

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/arrowipc"
	"github.com/varve-stream/varve/internal/codec"
	"github.com/varve-stream/varve/internal/cutwire"
	"github.com/varve-stream/varve/internal/frame"
)

var messageFormat = frame.Format{Name: "repartition record", Magic: [4]byte{'V', 'R', 'V', 'R'}, Version: 1}

// The kinds of message.
const (
	markMessage = iota
	rowsMessage
	tombstonesMessage
)

// The flags of a mark.
const (
	idleFlag = 1 << iota
	outrunFlag
)

// message is one record of a repartition topic: rows, or else a mark and perhaps an epoch's marker.
type message struct {
	timeline int64
	sender   int32
	kind     int64
	rows     []byte // a compressed Arrow stream
	mark     mark
	marker   int64
	reach    int64
}

type messageBuffers struct{ arrow, packed, framed []byte }

// encode returns bytes that are valid until the next call. Batch is nil for a mark.
func (b *messageBuffers) encode(m message, batch *rows) (_ []byte, err error) {
	be := binary.BigEndian
	b.framed, err = messageFormat.Append(b.framed[:0], func(dst []byte) (_ []byte, err error) {
		dst = be.AppendUint32(be.AppendUint64(dst, uint64(m.timeline)), uint32(m.sender))
		if batch == nil {
			dst = be.AppendUint64(be.AppendUint64(append(dst, markMessage), uint64(m.marker)), uint64(m.reach))
			dst = be.AppendUint64(dst, uint64(m.mark.Time))
			dst = append(be.AppendUint64(dst, uint64(m.mark.slowest)), flag(m.mark.Idle, idleFlag)|flag(m.mark.Outrun, outrunFlag))
			return be.AppendUint32(cutwire.AppendString(dst, m.mark.Topic), uint32(m.mark.Partition)), nil
		}
		if b.arrow, err = arrowipc.Append(b.arrow[:0], &batch.Batch); err != nil {
			return nil, err
		}
		b.packed = s2.EncodeSnappy(b.packed[:cap(b.packed)], b.arrow)
		return append(append(dst, rowsMessage+flag(batch.tombstones, 1)), b.packed...), nil
	})
	return b.framed, err
}

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

func decodeMessage(value []byte) (message, error) {
	body, _, err := messageFormat.Next(value)
	if err != nil {
		return message{}, err
	}
	r := cutwire.Reader{Rest: body}
	m := message{timeline: r.Int(8), sender: int32(r.Int(4)), kind: r.Int(1)}
	if m.kind < markMessage || m.kind > tombstonesMessage {
		return message{}, fmt.Errorf("%w: a repartition record of unknown kind %d", frame.ErrCorrupt, m.kind)
	}
	if m.rows = r.Rest; m.kind == markMessage {
		m.marker, m.reach, m.mark.Time, m.mark.slowest = r.Int(8), r.Int(8), r.Int(8), r.Int(8)
		flags := r.Int(1)
		m.mark.Idle, m.mark.Outrun, m.mark.Topic, m.mark.Partition = flags&idleFlag != 0, flags&outrunFlag != 0, r.Text(), int32(r.Int(4))
	}
	return m, r.Err
}

// maxExpansion is more than Snappy can reach, which is 64 bytes from 3.
const maxExpansion = 32

func (b *messageBuffers) decodeRows(m message) (_ *columnar.Batch, err error) {
	if size, _ := s2.DecodedLen(m.rows); size > maxExpansion*len(m.rows) { // Decode reports a faulty length
		return nil, fmt.Errorf("%w: %d compressed bytes claim to hold %d", frame.ErrCorrupt, len(m.rows), size)
	}
	if b.arrow, err = s2.Decode(b.arrow[:cap(b.arrow)], m.rows); err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	return arrowipc.Read(b.arrow)
}

// DescribeMessage spells a record of a repartition topic as JSON, for people.
func DescribeMessage(value []byte) ([]byte, error) {
	m, err := decodeMessage(value)
	if err != nil {
		return nil, err
	}
	shown := map[string]any{"timeline": m.timeline, "sender": m.sender}
	if m.kind != markMessage {
		batch, err := new(messageBuffers).decodeRows(m)
		if err != nil {
			return nil, err
		}
		shown[map[int64]string{rowsMessage: "rows", tombstonesMessage: "tombstones"}[m.kind]] = json.RawMessage(codec.AppendArray(nil, batch))
		return json.Marshal(shown)
	}
	if m.marker != NoEpoch {
		shown["epoch"] = m.marker
	}
	if m.mark.Time != never && m.mark.Time != forever {
		shown["watermark"] = time.Unix(0, m.mark.Time).UTC()
	}
	return json.Marshal(shown)
}
