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
	loadedFlag
)

// message is one record of a repartition topic: rows, or else a mark and perhaps an epoch's marker.
type message struct {
	timeline int64
	sender   int32
	kind     int64
	rows     []byte // a compressed Arrow stream
	// news is what a mark says of its sender.
	news Sender
}

type messageBuffers struct {
	arrow, packed, framed []byte
	places                *columnar.Batch
}

func newMessageBuffers() *messageBuffers {
	return &messageBuffers{places: columnar.NewBatch(placeSchema)}
}

// encode returns bytes that are valid until the next call. Batch is nil for a mark.
func (b *messageBuffers) encode(m message, batch *rows) (_ []byte, err error) {
	be := binary.BigEndian
	b.framed, err = messageFormat.Append(b.framed[:0], func(dst []byte) (_ []byte, err error) {
		dst = be.AppendUint32(be.AppendUint64(dst, uint64(m.timeline)), uint32(m.sender))
		if batch == nil {
			return appendNews(append(dst, markMessage), m.news), nil
		}
		if b.arrow, err = arrowipc.Append(b.arrow[:0], withPlaces(batch, b.places)); err != nil {
			return nil, err
		}
		b.packed = s2.EncodeSnappy(b.packed[:cap(b.packed)], b.arrow)
		return append(append(dst, rowsMessage+flag(batch.tombstones, 1)), b.packed...), nil
	})
	return b.framed, err
}

func appendNews(dst []byte, s Sender) []byte {
	times := func(all ...int64) {
		for _, t := range all {
			dst = binary.BigEndian.AppendUint64(dst, uint64(t))
		}
	}
	times(s.Marker, s.Reach, s.Time, s.slowest)
	dst = append(dst, flag(s.Idle, idleFlag)|flag(s.Outrun, outrunFlag)|flag(s.Loaded, loadedFlag))
	dst = binary.BigEndian.AppendUint32(cutwire.AppendString(dst, s.Topic), uint32(s.Partition))
	times(s.High, s.Active, s.Due)
	return dst
}

func readNews(r *cutwire.Reader) Sender {
	s := unheard
	s.Marker, s.Reach, s.Time, s.slowest = r.Int(8), r.Int(8), r.Int(8), r.Int(8)
	flags := r.Int(1)
	s.Idle, s.Outrun, s.Loaded = flags&idleFlag != 0, flags&outrunFlag != 0, flags&loadedFlag != 0
	s.Topic, s.Partition = r.Text(), int32(r.Int(4))
	if len(r.Rest) > 0 { // the first release's marks end here
		s.High, s.Active, s.Due = r.Int(8), r.Int(8), r.Int(8)
	}
	return s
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
		m.news = readNews(&r)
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
		if shown := len(batch.Schema) - len(placeSchema); batch.Schema.Index(placeSchema[0].Name) == shown && shown >= 0 {
			batch.Schema, batch.Columns = batch.Schema[:shown], batch.Columns[:shown]
		}
		shown[map[int64]string{rowsMessage: "rows", tombstonesMessage: "tombstones"}[m.kind]] = json.RawMessage(codec.AppendArray(nil, batch))
		return json.Marshal(shown)
	}
	if m.news.Marker != NoEpoch {
		shown["epoch"] = m.news.Marker
	}
	if m.news.Time != never && m.news.Time != forever {
		shown["watermark"] = time.Unix(0, m.news.Time).UTC()
	}
	return json.Marshal(shown)
}
