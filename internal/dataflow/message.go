package dataflow

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/cutwire"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

var messageFormat = frame.Format{Name: "repartition record", Magic: [4]byte{'V', 'R', 'V', 'R'}, Version: 1}

// The kinds of message.
const (
	markMessage = iota
	rowsMessage
	tombstonesMessage
	pieceMessage
)

// The flags of a mark.
const (
	idleFlag = 1 << iota
	outrunFlag
	loadedFlag
	singlyFlag
)

// The flags of a piece.
const (
	firstPiece = 1 << iota
	lastPiece
)

// message is one record of a repartition topic.
type message struct {
	timeline int64
	sender   int32
	kind     byte
	body     []byte
}

func (m message) appendTo(dst []byte) []byte {
	framed, _ := messageFormat.Append(dst, func(dst []byte) ([]byte, error) { // only the body can fail
		dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(m.timeline)), uint32(m.sender))
		return append(append(dst, m.kind), m.body...), nil
	})
	return framed
}

var messageOverhead = recordOverhead + len(message{}.appendTo(nil))

func decodeMessage(value []byte) (message, error) {
	body, _, err := messageFormat.Next(value)
	if err != nil {
		return message{}, err
	}
	r := cutwire.Reader{Rest: body}
	m := message{timeline: r.Int(8), sender: int32(r.Int(4)), kind: byte(r.Int(1))}
	if m.body = r.Rest; m.kind > pieceMessage || m.kind == pieceMessage && len(m.body) < pieceOverhead {
		return message{}, fmt.Errorf("%w: a repartition record of unknown kind %d", frame.ErrCorrupt, m.kind)
	}
	return m, r.Err
}

// pieceOverhead is for the flags, and the kind of the whole.
const pieceOverhead = 2

// pieces cuts a message into those whose records fit a limit.
func (m message) pieces(limit int) iter.Seq[message] {
	return func(yield func(message) bool) {
		if messageOverhead+len(m.body) <= limit {
			yield(m)
			return
		}
		piece, done := message{timeline: m.timeline, sender: m.sender, kind: pieceMessage}, 0
		for part := range slices.Chunk(m.body, max(1, limit-messageOverhead-pieceOverhead)) {
			flags := flag(done == 0, firstPiece) | flag(done+len(part) == len(m.body), lastPiece)
			piece.body, done = append(append(piece.body[:0], flags, m.kind), part...), done+len(part)
			if !yield(piece) {
				return
			}
		}
	}
}

// holdsRows is true of their pieces too.
func (m message) holdsRows() bool {
	return m.kind != markMessage && (m.kind != pieceMessage || m.body[1] != markMessage)
}

func appendNews(dst []byte, s Sender) []byte {
	times := func(all ...int64) {
		for _, t := range all {
			dst = binary.BigEndian.AppendUint64(dst, uint64(t))
		}
	}
	times(s.Marker, s.Reach, s.Time, s.slowest)
	dst = append(dst, flag(s.Idle, idleFlag)|flag(s.Outrun, outrunFlag)|flag(s.Loaded, loadedFlag)|flag(s.Singly, singlyFlag))
	dst = binary.BigEndian.AppendUint32(cutwire.AppendString(dst, s.Topic), uint32(s.Partition))
	times(s.High, s.Active, s.Due)
	return dst
}

func readNews(body []byte) (Sender, error) {
	r, s := cutwire.Reader{Rest: body}, unheard
	s.Marker, s.Reach, s.Time, s.slowest = r.Int(8), r.Int(8), r.Int(8), r.Int(8)
	flags := r.Int(1)
	s.Idle, s.Outrun, s.Loaded, s.Singly = flags&idleFlag != 0, flags&outrunFlag != 0, flags&loadedFlag != 0, flags&singlyFlag != 0
	s.Topic, s.Partition = r.Text(), int32(r.Int(4))
	if len(r.Rest) > 0 { // the first release's marks end here
		s.High, s.Active, s.Due = r.Int(8), r.Int(8), r.Int(8)
	}
	return s, r.Err
}

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// rowsCodec turns rows into a message's body, a compressed Arrow stream, and back. Each result is valid until the next call.
type rowsCodec struct {
	arrow, packed []byte
	places        *columnar.Batch
}

func newRowsCodec() *rowsCodec { return &rowsCodec{places: columnar.NewBatch(placeSchema)} }

func (c *rowsCodec) encode(batch *rows) (_ []byte, err error) {
	if c.arrow, err = arrowipc.Append(c.arrow[:0], withPlaces(batch, c.places)); err != nil {
		return nil, err
	}
	c.packed = s2.EncodeSnappy(c.packed[:cap(c.packed)], c.arrow)
	return c.packed, nil
}

// maxExpansion is more than Snappy can reach, which is 64 bytes from 3.
const maxExpansion = 32

func (c *rowsCodec) decode(body []byte) (_ *columnar.Batch, err error) {
	if size, _ := s2.DecodedLen(body); size > maxExpansion*len(body) { // Decode reports a faulty length
		return nil, fmt.Errorf("%w: %d compressed bytes claim to hold %d", frame.ErrCorrupt, len(body), size)
	}
	if c.arrow, err = s2.Decode(c.arrow[:cap(c.arrow)], body); err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	return arrowipc.Read(c.arrow)
}

// DescribeMessage spells a record of a repartition topic as JSON, for people.
func DescribeMessage(value []byte) ([]byte, error) {
	m, err := decodeMessage(value)
	if err != nil {
		return nil, err
	}
	shown := map[string]any{"timeline": m.timeline, "sender": m.sender}
	switch m.kind {
	case pieceMessage:
		shown["piece_bytes"] = len(m.body) - pieceOverhead
	case markMessage:
		news, err := readNews(m.body)
		if err != nil {
			return nil, err
		}
		if news.Marker != NoEpoch {
			shown["epoch"] = news.Marker
		}
		if news.Time != never && news.Time != forever {
			shown["watermark"] = time.Unix(0, news.Time).UTC()
		}
	default:
		batch, err := newRowsCodec().decode(m.body)
		if err != nil {
			return nil, err
		}
		if own := batch.Schema.Index(placeSchema[0].Name); own >= 0 {
			batch.Schema, batch.Columns = batch.Schema[:own], batch.Columns[:own]
		}
		shown[map[byte]string{rowsMessage: "rows", tombstonesMessage: "tombstones"}[m.kind]] = json.RawMessage(codec.AppendArray(nil, batch))
	}
	return json.Marshal(shown)
}
