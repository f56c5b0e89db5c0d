package exchange

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/cutwire"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

var messageFormat = frame.Format{Name: "repartition record", Magic: [4]byte{'V', 'R', 'V', 'R'}, Version: 1}

// The kinds of message.
const (
	markMessage = iota
	rowsMessage
	tombstonesMessage
	pieceMessage
	updatesMessage
	reportMessage
	summaryMessage
	messageKinds
)

func isNews(kind byte) bool {
	return kind == markMessage || kind == reportMessage || kind == summaryMessage
}

// The flags of a mark.
const (
	idleFlag = 1 << iota
	outrunFlag
	loadedFlag
	singlyFlag
	someSinglyFlag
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

var messageOverhead = record.Overhead + len(message{}.appendTo(nil))

func decodeMessage(value []byte) (message, error) {
	body, _, err := messageFormat.Next(value)
	if err != nil {
		return message{}, err
	}
	r := cutwire.Reader{Rest: body}
	m := message{timeline: r.Int(8), sender: int32(r.Int(4)), kind: byte(r.Int(1))}
	m.body = r.Rest
	if m.kind >= messageKinds || m.kind == pieceMessage && len(m.body) < pieceOverhead {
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

func appendNews(dst []byte, s Sender) []byte {
	times := func(all ...int64) {
		for _, t := range all {
			dst = binary.BigEndian.AppendUint64(dst, uint64(t))
		}
	}
	times(s.Marker, s.Reach, s.Time, s.Slowest)
	dst = append(dst, flag(s.Idle, idleFlag)|flag(s.Outrun, outrunFlag)|flag(s.Loaded, loadedFlag)|flag(s.Singly, singlyFlag)|flag(s.SomeSingly, someSinglyFlag))
	dst = binary.BigEndian.AppendUint32(cutwire.AppendString(dst, s.Topic), uint32(s.Partition))
	times(s.High, s.Active, s.Due)
	if s.Of > 0 {
		dst = binary.BigEndian.AppendUint32(dst, uint32(s.Of))
	}
	return dst
}

func readNews(m message) (Sender, error) {
	r, s := cutwire.Reader{Rest: m.body}, Unheard
	s.Marker, s.Reach, s.Time, s.Slowest = r.Int(8), r.Int(8), r.Int(8), r.Int(8)
	flags := r.Int(1)
	s.Idle, s.Outrun, s.Loaded, s.Singly = flags&idleFlag != 0, flags&outrunFlag != 0, flags&loadedFlag != 0, flags&singlyFlag != 0
	s.Topic, s.Partition = r.Text(), int32(r.Int(4))
	if len(r.Rest) > 0 { // the first release's marks end here
		s.High, s.Active, s.Due = r.Int(8), r.Int(8), r.Int(8)
	}
	if m.kind != markMessage {
		s.SomeSingly, s.Of = flags&someSinglyFlag != 0, int32(r.Int(4))
	}
	return s, r.Err
}

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// DescribeMessage spells a record of a repartition topic as JSON, for people.
func DescribeMessage(value []byte) ([]byte, error) {
	m, err := decodeMessage(value)
	if err != nil {
		return nil, err
	}
	shown := map[string]any{"timeline": m.timeline, "sender": m.sender}
	switch {
	case m.kind == pieceMessage:
		shown["piece_bytes"] = len(m.body) - pieceOverhead
	case isNews(m.kind):
		news, err := readNews(m)
		if err != nil {
			return nil, err
		}
		if m.kind != markMessage {
			shown["for"] = map[byte]string{reportMessage: "its branch", summaryMessage: "all"}[m.kind]
		}
		if news.Marker != NoEpoch {
			shown["epoch"] = news.Marker
		}
		if news.Time != eventtime.Never && news.Time != eventtime.Forever {
			shown["watermark"] = time.Unix(0, news.Time).UTC()
		}
	default:
		batch, err := NewCodec().Decode(m.body)
		if err != nil {
			return nil, err
		}
		if own := batch.Schema.Index(placeSchema[0].Name); own >= 0 {
			batch.Schema, batch.Columns = batch.Schema[:own], batch.Columns[:own]
		}
		shown[map[byte]string{rowsMessage: "rows", tombstonesMessage: "tombstones", updatesMessage: "updates"}[m.kind]] = json.RawMessage(codec.AppendArray(nil, batch))
	}
	return json.Marshal(shown)
}
