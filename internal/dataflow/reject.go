package dataflow

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/columnar/jsoncodec"
	"github.com/varve-stream/varve/internal/record"
)

// reject applies the error policy to failed rows.
func (s *site) reject(in *rows, failed []columnar.RowError) error {
	for _, f := range failed {
		var err error
		if in.origin != nil {
			err = s.rejectRecord(&s.partition.records[in.origin[f.Row]], f.Err)
		} else {
			err = s.rejectRow(jsoncodec.NewEncoder(in.Schema).AppendRow(nil, in.Columns, f.Row), f.Err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *site) rejectRecord(r *record.In, cause error) error {
	p := s.partition
	return s.setAside(
		fmt.Sprintf("the record at topic %q, partition %d, offset %d", p.topic, p.env.Partition, r.Offset), cause,
		record.Out{Key: r.Key, Value: r.Value, Headers: r.Headers},
		textHeader("varve-topic", p.topic),
		textHeader("varve-partition", strconv.Itoa(int(p.env.Partition))),
		textHeader("varve-offset", strconv.FormatInt(r.Offset, 10)))
}

// rejectRow is for a row whose source record is gone.
func (s *site) rejectRow(row []byte, cause error) error {
	return s.setAside("the row "+shorten(string(row), 200), cause, record.Out{Value: row},
		textHeader("varve-partition", strconv.Itoa(int(s.partition.env.Partition))),
		textHeader("varve-payload", "row"))
}

func (s *site) setAside(what string, cause error, letter record.Out, notes ...record.Header) error {
	p := s.partition
	if p.plan.onError == Fail {
		return fmt.Errorf("node %q cannot use %s: %w. Nothing from it on is committed: fix the pipeline, or set on_error to skip or dead_letter", s.Name, what, cause)
	}
	if p.output.counts.Bad++; p.output.firstBad == nil {
		p.output.firstBad = fmt.Errorf("node %q cannot use %s: %w", s.Name, what, cause)
	}
	if p.plan.onError == DeadLetter {
		notes = append(notes, textHeader("varve-node", s.Name), textHeader("varve-error", shorten(cause.Error(), 500)))
		letter.Topic, letter.Partition = p.plan.deadLetterTopic(), p.env.Partition
		p.output.add(annotated(letter, notes, p.env.sizeLimit(letter.Topic)))
	}
	return nil
}

// annotated adds notes to a letter, and cuts it down if it would not fit its topic.
func annotated(letter record.Out, notes []record.Header, limit int) record.Out {
	letter.Headers = append(letter.Headers[:len(letter.Headers):len(letter.Headers)], notes...)
	if sizeOf(letter) <= limit {
		return letter
	}
	letter.Headers = append(notes, textHeader("varve-truncated-from", strconv.Itoa(len(letter.Value))))
	room := max(0, limit-sizeOf(record.Out{Headers: letter.Headers}))
	letter.Key = letter.Key[:min(len(letter.Key), room/2)]
	letter.Value = letter.Value[:min(len(letter.Value), room-len(letter.Key))]
	return letter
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
