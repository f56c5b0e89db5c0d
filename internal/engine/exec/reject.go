package exec

import (
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// aside is a record or row on its way to the dead letters or the late rows.
type aside struct {
	what   string
	letter record.Out
	notes  []record.Header
	// record is nil for a row.
	record *record.In
}

func (s *instance) aboutRecord(r *record.In) aside {
	p := s.partition
	where, notes := describePlace(p.origins.Topic, p.env.Partition, r.Offset)
	return aside{"the record at " + where, record.Out{Key: r.Key, Value: r.Value, Headers: r.Headers}, notes, r}
}

func describePlace(topic string, partition int32, offset int64) (string, []record.Header) {
	return fmt.Sprintf("topic %q, partition %d, offset %d", topic, partition, offset), []record.Header{
		textHeader("varve-topic", topic),
		textHeader("varve-partition", strconv.Itoa(int(partition))),
		textHeader("varve-offset", strconv.FormatInt(offset, 10)),
	}
}

// aboutRow gives the row's source record, or the row as JSON when that is gone or has other rows, which a retry would count again.
func (s *instance) aboutRow(in *op.Batch, row int) aside {
	if r := s.partition.origins.RecordOf(in, row); r != nil {
		return s.aboutRecord(r)
	}
	shown := op.NamesIn(in.Schema)
	delete(shown, op.WatermarkColumn)
	delete(shown, op.OrderColumn)
	visible := op.NewProjection(in.Schema, shown.Of(in.Schema)).Of(in)
	text := jsoncodec.NewEncoder(visible.Schema).AppendRow(nil, visible.Columns, row)
	what, notes := "the row "+op.Shorten(string(text), 200), []record.Header{textHeader("varve-partition", strconv.Itoa(int(s.partition.env.Partition)))}
	if s.hidesRows() {
		what = fmt.Sprintf("a row in partition %d", s.partition.env.Partition)
	}
	if at := s.partition.origins.PlaceOf(in, row); s.partition.origins.TopicOf(at) != "" {
		var where string
		where, notes = describePlace(s.partition.origins.TopicOf(at), at.Partition, at.Offset)
		what += " from " + where
	}
	return aside{what, record.Out{Value: text}, append(notes, textHeader("varve-payload", "row")), nil}
}

func (s *instance) hidesRows() bool { return s.partition.env.Secrecy.Hides(s.Node) }

// reasonOf is why a row is bad, as far as the log and the status may say it.
func (s *instance) reasonOf(cause error) error {
	if !s.hidesRows() {
		return cause
	}
	columns := s.Out.Columns.Names()
	for _, input := range s.Inputs {
		columns = append(columns, input.Out.Columns.Names()...)
	}
	whole := "a dead letter has the whole reason, as has the log with --log-rows"
	if s.Private {
		whole = "the row is private, so only a dead letter has the whole reason"
	}
	return redact.Reworded(cause, fmt.Sprintf("%s (%s)", redact.Reason(cause.Error(), columns), whole))
}

func (s *instance) SetAside(in *op.Batch, row int, cause error) error {
	if p := s.partition; p.resends || p.refillLinks != nil && p.keysOnly[s.Node] {
		return nil
	}
	why := textHeader("varve-error", op.Shorten(cause.Error(), 500))
	if s.refusesAgain(in, row, why) {
		return nil
	}
	p, a := s.partition, s.aboutRow(in, row)
	// A retry has no offset to stop at: failing would only stop every member that took it up.
	if p.plan.OnError == plan.Fail && p.attempt == nil {
		return fmt.Errorf("node %q cannot use %s: %w. Nothing from it on is committed: fix the pipeline, or set on_error to skip or dead_letter", s.ownerName(), a.what, s.reasonOf(cause))
	}
	s.counted.Bad++
	p.output.counts.Bad++
	p.output.bad.add(s, a, cause)
	switch p.plan.OnError {
	case plan.DeadLetter:
		s.post(a, p.plan.DeadLetterTopic(), why)
	case plan.Fail:
		s.post(a, p.attempt.topic, why)
	}
	return nil
}

func (s *instance) SendLate(in *op.Batch, row int, reason string) {
	why := textHeader("varve-reason", reason)
	if s.refusesAgain(in, row, why) {
		return
	}
	s.partition.output.counts.Late++
	s.counted.Late++
	s.post(s.aboutRow(in, row), s.partition.plan.LateTopic(), why)
}

// post adds the notes to a letter, and cuts it down if it would not fit its topic.
func (s *instance) post(a aside, topic string, why record.Header) {
	letter, notes, limit := a.letter, append(a.notes, textHeader("varve-node", s.ownerName()), why), s.partition.env.Limits[topic].Bytes()
	if letter.Key == nil && s.partition.env.Limits[topic].NeedsKey {
		letter.Key = []byte(rand.Text()) // so that compaction drops no letter for another
	}
	letter.Topic, letter.Partition = topic, s.partition.env.Partition
	letter.Headers = append(letter.Headers[:len(letter.Headers):len(letter.Headers)], notes...)
	if a.record != nil {
		s.addTicket(&letter, a.record, limit)
	}
	if letter.Size() > limit {
		letter.Headers = append(notes, textHeader("varve-truncated-from", strconv.Itoa(len(letter.Value))))
		room := max(0, limit-(&record.Out{Headers: letter.Headers}).Size())
		letter.Key = letter.Key[:min(len(letter.Key), room/2)]
		letter.Value = letter.Value[:min(len(letter.Value), room-len(letter.Key))]
	}
	s.partition.output.add(letter)
}

func textHeader(key, value string) record.Header {
	return record.Header{Key: key, Value: []byte(value)}
}
