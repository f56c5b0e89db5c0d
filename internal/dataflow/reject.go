package dataflow

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// aside is a record or row on its way to the dead letters or the late rows.
type aside struct {
	what   string
	letter record.Out
	notes  []record.Header
}

func (s *site) aboutRecord(r *record.In) aside {
	p := s.partition
	where, notes := describePlace(p.topic, p.env.Partition, r.Offset)
	return aside{"the record at " + where, record.Out{Key: r.Key, Value: r.Value, Headers: r.Headers}, notes}
}

func describePlace(topic string, partition int32, offset int64) (string, []record.Header) {
	return fmt.Sprintf("topic %q, partition %d, offset %d", topic, partition, offset), []record.Header{
		textHeader("varve-topic", topic),
		textHeader("varve-partition", strconv.Itoa(int(partition))),
		textHeader("varve-offset", strconv.FormatInt(offset, 10)),
	}
}

// aboutRow gives the row's source record, or the row as JSON when that is gone.
func (s *site) aboutRow(in *rows, row int) aside {
	if in.origin != nil {
		return s.aboutRecord(&s.partition.records[in.origin[row]])
	}
	shown := names{}.with(in.Schema.Names()...)
	delete(shown, watermarkColumn)
	delete(shown, orderColumn)
	visible := newView(in.Schema, shown.of(in.Schema)).of(in)
	text := jsoncodec.NewEncoder(visible.Schema).AppendRow(nil, visible.Columns, row)
	what, notes := "the row "+shorten(string(text), 200), []record.Header{textHeader("varve-partition", strconv.Itoa(int(s.partition.env.Partition)))}
	if at := s.partition.placeOf(in, row); s.partition.plan.topicOf(at) != "" {
		var where string
		where, notes = describePlace(s.partition.plan.topicOf(at), at.partition, at.offset)
		what += " from " + where
	}
	return aside{what, record.Out{Value: text}, append(notes, textHeader("varve-payload", "row"))}
}

// reject applies the error policy to failed rows.
func (s *site) reject(in *rows, failed []columnar.RowError) error {
	for _, f := range failed {
		if err := s.setAside(s.aboutRow(in, f.Row), f.Err); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) setAside(a aside, cause error) error {
	p := s.partition
	if p.plan.onError == Fail {
		return fmt.Errorf("node %q cannot use %s: %w. Nothing from it on is committed: fix the pipeline, or set on_error to skip or dead_letter", s.Name, a.what, cause)
	}
	s.counted.Bad++
	if p.output.counts.Bad++; len(p.output.firstBad) < firstFewBad {
		p.output.firstBad = append(p.output.firstBad, Bad{s.Name, a.what, shorten(cause.Error(), 2000)})
	}
	if p.plan.onError == DeadLetter {
		s.post(a, p.plan.deadLetterTopic(), textHeader("varve-error", shorten(cause.Error(), 500)))
	}
	return nil
}

// sendLate counts a row as late and sends it aside, whatever the error policy.
func (s *site) sendLate(in *rows, row int, reason string) {
	s.partition.output.counts.Late++
	s.counted.Late++
	s.post(s.aboutRow(in, row), s.partition.plan.lateTopic(), textHeader("varve-reason", reason))
}

// post adds the notes to a letter, and cuts it down if it would not fit its topic.
func (s *site) post(a aside, topic string, why record.Header) {
	letter, notes, limit := a.letter, append(a.notes, textHeader("varve-node", s.Name), why), s.partition.env.Limits[topic].Bytes()
	if letter.Key == nil && s.partition.env.Limits[topic].NeedsKey {
		letter.Key = []byte(rand.Text()) // so that compaction drops no letter for another
	}
	letter.Topic, letter.Partition = topic, s.partition.env.Partition
	letter.Headers = append(letter.Headers[:len(letter.Headers):len(letter.Headers)], notes...)
	if sizeOf(letter) > limit {
		letter.Headers = append(notes, textHeader("varve-truncated-from", strconv.Itoa(len(letter.Value))))
		room := max(0, limit-sizeOf(record.Out{Headers: letter.Headers}))
		letter.Key = letter.Key[:min(len(letter.Key), room/2)]
		letter.Value = letter.Value[:min(len(letter.Value), room-len(letter.Key))]
	}
	s.partition.output.add(letter)
}

func textHeader(key, value string) record.Header {
	return record.Header{Key: key, Value: []byte(value)}
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
