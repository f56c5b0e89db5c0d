package dataflow

import (
	"context"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/base/record"
)

// Receive runs records of a repartition topic through the graph, and returns how many it took. It stops when
// its time is up, at a record from a newer timeline and, while an epoch is being aligned, after the last sender's marker for it.
func (p *Partition) Receive(ctx context.Context, topic string, records []record.In, aligning int64) (taken int, err error) {
	defer recoverInto(&err)
	p.begin(ctx)
	if level, err := p.catchUp(); !level {
		return 0, err
	}
	x := p.exchanges[topic]
	for ; taken < len(records) && !x.isAligned(aligning) && !p.mustYield(); taken++ {
		p.env.Stopwatch.charge(&x.cost.Working)
		m, err := decodeMessage(records[taken].Value)
		if err == nil && m.timeline > p.env.Timeline {
			break
		}
		if err == nil && m.timeline == p.env.Timeline {
			err = x.receive(m)
		}
		if err != nil {
			return taken, fmt.Errorf("at topic %q, partition %d, offset %d: %w", topic, p.env.Partition, records[taken].Offset, err)
		}
		if x.Taken > 0 {
			break
		}
	}
	return taken, nil
}

// IsAligned reports whether a repartition input has had every sender's marker for an epoch.
func (p *Partition) IsAligned(topic string, epoch int64) bool {
	return p.exchanges[topic].isAligned(epoch)
}

func (x *exchange) isAligned(epoch int64) bool {
	return epoch != NoEpoch && !slices.ContainsFunc(x.Senders, func(s Sender) bool { return s.Marker < epoch })
}

func (x *exchange) receive(m message) error {
	switch m.kind {
	case pieceMessage:
		return x.receivePiece(m)
	case markMessage:
		return x.receiveNews(m)
	}
	return x.receiveRows(m)
}

func (x *exchange) receivePiece(m message) error {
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
	if kind >= pieceMessage {
		return fmt.Errorf("%w: pieces of a repartition record of unknown kind %d", frame.ErrCorrupt, kind)
	}
	err := x.receive(whole)
	if x.Taken == 0 {
		delete(x.Pieces, m.sender)
	}
	return err
}

func (x *exchange) receiveNews(m message) error {
	news, err := readNews(m.body)
	// A sender beyond those known means that an input has grown, and this member is about to start over.
	if err != nil || m.sender < 0 || int(m.sender) >= len(x.Senders) {
		return err
	}
	news.Marker = max(x.Senders[m.sender].Marker, news.Marker)
	x.Senders[m.sender] = news
	return x.partition.advance()
}

func (x *exchange) receiveRows(m message) error {
	batch, err := x.codec.decode(m.body)
	if err != nil {
		return err
	}
	if len(sharedFields(x.carried, batch.Schema)) != len(x.carried) {
		return fmt.Errorf("node %q needs the columns (%s), and another version of the job sent (%s): stop every member, run that version with --stop-at-end, and then start this one",
			x.Name, x.carried, batch.Schema)
	}
	for x.Taken < batch.Rows {
		if err := x.partition.step(&x.pace, func(most int) (int, error) { return x.emitNext(batch, most, m.kind == tombstonesMessage) }); err != nil {
			return err
		}
		if x.Taken < batch.Rows && x.partition.mustYield() {
			return nil
		}
	}
	x.Taken = 0
	return nil
}

func (x *exchange) emitNext(batch *columnar.Batch, most int, tombstones bool) (int, error) {
	start, out := x.Taken, x.arrived
	x.Taken = min(start+most, batch.Rows)
	out.reset()
	out.Rows, out.tombstones = x.Taken-start, tombstones
	for i, f := range out.Schema {
		out.Columns[i].AppendRange(batch.Column(f.Name), start, x.Taken)
	}
	out.places = appendPlacesIn(out.places, batch, start, x.Taken)
	return out.Rows, x.emit(out)
}

// isBackedUp reports that more input would only pile up, among the parked rows or before a user's code.
func (x *exchange) isBackedUp() bool { return x.parks || x.Taken > 0 && x.pace.isLimited() }

func (x *exchange) incoming() mark {
	combined := noInput
	for _, sender := range x.Senders {
		combined = combined.with(sender.mark)
	}
	for _, sender := range x.overheard {
		combined.High, combined.Active = max(combined.High, sender.High), min(combined.Active, sender.Active)
	}
	return combined
}

// heard returns the last news of each sender.
func (x *exchange) heard() []Sender {
	if x.Senders == nil {
		return x.overheard
	}
	return x.Senders
}

// Overhear is for a partition that the repartitions do not reach, and gives it the clock of one that they do.
// It reports whether there is now something to commit.
func (p *Partition) Overhear(ctx context.Context, other Clock) (changed bool, err error) {
	defer recoverInto(&err)
	p.begin(ctx)
	for topic, x := range p.exchanges {
		if x.Senders == nil {
			x.overheard = other.Stages[topic].Senders
		}
	}
	err = p.advance()
	return p.hasWorkToCommit(), err
}
