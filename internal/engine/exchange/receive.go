package exchange

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Receive runs a record of the topic, and reports whether it has finished with it. It has not if time is up, or the
// record is from a newer timeline. Advance is called when a sender's watermark has come.
func (x *Exchange) Receive(value []byte, advance func() error) (done bool, err error) {
	m, err := decodeMessage(value)
	if err != nil || m.timeline > x.Timeline {
		return false, err
	}
	if m.timeline == x.Timeline {
		err = x.receive(m, advance)
	}
	return x.Taken == 0, err
}

// HoldsRows reports whether a record of the topic has rows for this timeline, or a piece of some.
func (x *Exchange) HoldsRows(value []byte) bool {
	m, err := decodeMessage(value)
	return err == nil && m.timeline == x.Timeline && !isNews(m.kind) && (m.kind != pieceMessage || !isNews(m.body[1]))
}

// RowsIn counts the rows that a record of a repartition topic has for a timeline. A row in pieces counts at its last.
func (c *Codec) RowsIn(value []byte, timeline int64) (int, error) {
	m, err := decodeMessage(value)
	switch {
	case err != nil || m.timeline != timeline || isNews(m.kind):
		return 0, err
	case m.kind == pieceMessage:
		return int(flag(m.body[0]&lastPiece != 0 && !isNews(m.body[1]), 1)), nil
	}
	batch, err := c.Decode(m.body)
	if err != nil {
		return 0, err
	}
	return batch.Rows, nil
}

// IsAligned reports whether every sender's marker for an epoch has come.
func (x *Exchange) IsAligned(epoch int64) bool {
	return epoch != NoEpoch && !slices.ContainsFunc(x.Senders, func(s Sender) bool { return s.Marker < epoch })
}

func (x *Exchange) receive(m message, advance func() error) error {
	switch {
	case m.kind == pieceMessage:
		return x.receivePiece(m, advance)
	case isNews(m.kind):
		return x.receiveNews(m, advance)
	}
	return x.receiveRows(m)
}

func (x *Exchange) receivePiece(m message, advance func() error) error {
	flags, kind, before := m.body[0], m.body[1], x.Pieces[m.sender]
	if flags&firstPiece != 0 {
		before = nil
	}
	whole := message{m.timeline, m.sender, kind, append(before, m.body[pieceOverhead:]...)}
	if flags&lastPiece == 0 {
		if x.Pieces == nil {
			x.Pieces = map[int32][]byte{}
		}
		x.Pieces[m.sender] = whole.body
		return nil
	}
	if kind == pieceMessage || kind >= messageKinds {
		return fmt.Errorf("%w: pieces of a repartition record of unknown kind %d", frame.ErrCorrupt, kind)
	}
	err := x.receive(whole, advance)
	if x.Taken == 0 {
		delete(x.Pieces, m.sender)
	}
	return err
}

func (x *Exchange) receiveNews(m message, advance func() error) error {
	news, err := readNews(m)
	switch {
	case err != nil:
		return err
	case m.kind == reportMessage:
		x.noteReport(m.sender, news)
		return nil
	case m.kind == summaryMessage && x.isWhole(news):
		x.Senders = append(x.Senders[:0], news)
	// A sender beyond those known means that an input has grown, and this member is about to start over.
	case m.kind == markMessage && !isSummary(x.Senders) && m.sender >= 0 && int(m.sender) < len(x.Senders):
		news.Marker = max(x.Senders[m.sender].Marker, news.Marker)
		x.Senders[m.sender] = news
	default:
		return nil
	}
	return advance()
}

func (x *Exchange) receiveRows(m message) error {
	batch, err := x.codec.Decode(m.body)
	if err != nil {
		return err
	}
	if len(op.SharedFields(x.node.Carried, batch.Schema)) != len(x.node.Carried) {
		return fmt.Errorf("node %q needs the columns (%s), and another version of the job sent (%s): stop every member, run that version with --stop-at-end, and then start this one",
			x.Node, x.node.Carried, batch.Schema)
	}
	for x.Taken < batch.Rows {
		if err := x.node.Step(func(most int) (int, error) { return x.emitNext(batch, most, m.kind == tombstonesMessage) }); err != nil {
			return err
		}
		if x.Taken < batch.Rows && x.node.MustYield() {
			return nil
		}
	}
	x.Taken = 0
	return nil
}

func (x *Exchange) emitNext(batch *columnar.Batch, most int, tombstones bool) (int, error) {
	start, out := x.Taken, x.arrived
	x.Taken = min(start+most, batch.Rows)
	out.Reset()
	out.Rows, out.Tombstones = x.Taken-start, tombstones
	for i, f := range out.Schema {
		out.Columns[i].AppendRange(batch.Column(f.Name), start, x.Taken)
	}
	out.Places = AppendPlacesIn(out.Places, batch, start, x.Taken)
	if x.latest != nil {
		out.Deleted = AppendDeletedIn(out.Deleted, batch, start, x.Taken)
		out = x.latest.Of(out)
	}
	return x.Taken - start, x.node.Emit(out)
}

// IsBackedUp reports that more input would only pile up, among the parked rows or before a user's code.
func (x *Exchange) IsBackedUp() bool { return x.parks || x.Taken > 0 && x.node.IsPaced() }

// Incoming is the mark of the rows that it emits.
func (x *Exchange) Incoming() eventtime.Mark {
	combined := eventtime.NoInput
	for _, sender := range x.Senders {
		combined = combined.With(sender.Mark)
	}
	for _, sender := range x.overheard {
		combined.High, combined.Active = max(combined.High, sender.High), min(combined.Active, sender.Active)
	}
	return combined
}

// Heard returns the last news of each sender, or their summary.
func (x *Exchange) Heard() []Sender {
	if x.Senders == nil {
		return x.overheard
	}
	return x.Senders
}

// Overhear is for a partition that the topic lacks, and takes the stage of one that it has.
func (x *Exchange) Overhear(other Stage) {
	if x.Senders == nil {
		x.overheard = other.Senders
	}
}
