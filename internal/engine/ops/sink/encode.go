package sink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/op"
)

type writer struct {
	*op.Context
	op.NoFlush
	topic  string
	limits record.Limits
	// out is the record at hand, which is too large to pass by value.
	out record.Out
}

// write buffers the record at hand, unless its topic would refuse it: then it returns why.
func (w *writer) write() (refusal error) {
	r := &w.out
	switch size := r.Size(); {
	case size > w.limits.Bytes():
		return fmt.Errorf("the output for key %q takes %d bytes, and max.message.bytes of topic %q is %d", op.Shorten(string(r.Key), 100), size, w.topic, w.limits.Bytes())
	case r.Key == nil && w.limits.NeedsKey:
		return fmt.Errorf("the output has no key, and topic %q is compacted: give the sink a key that is never null", w.topic)
	case r.TimestampMs != 0 && (w.limits.Before > 0 || w.limits.After > 0):
		const untilSent = 5 * time.Second
		if err := w.limits.CheckTimestamp(r.TimestampMs, time.Unix(0, w.Now()), min(untilSent, w.limits.Before/10)); err != nil {
			return fmt.Errorf("topic %q would refuse the output: %w", w.topic, err)
		}
	}
	w.Writer.Write(r)
	return nil
}

// writeRow makes a refused record's row a bad one.
func (w *writer) writeRow(in *op.Batch, row int, r record.Out) error {
	w.out = r
	if refusal := w.write(); refusal != nil {
		return w.SetAside(in, row, refusal)
	}
	return nil
}

// sinkOperator writes a record for each row.
type sinkOperator struct {
	writer
	// keys is nil without a key.
	values, keys                   *codec.Writer
	value, key, headers, timestamp *op.Projection
	headerList                     []record.Header
	headerText                     []byte
	// staleHeaders name the schema of a key or value that the sink spells anew. A reader would believe them.
	staleHeaders []string
	// updateKey is nil unless it takes updates. HasOwnKey says that their records have another.
	updateKey []string
	hasOwnKey bool
}

func (s *sinkOperator) prepare() error {
	if err := s.values.Prepare(s.Ctx()); err != nil || s.keys == nil {
		return err
	}
	return s.keys.Prepare(s.Ctx())
}

func (s *sinkOperator) Push(_ int, in *op.Batch) error {
	if cause, stopped := s.Retry(s.prepare(), codec.IsUnavailable, s.prepare); cause != nil {
		return cmp.Or(stopped, fmt.Errorf("node %q: %w", s.Name, cause))
	}
	for _, v := range [...]*op.Projection{s.value, s.key, s.headers, s.timestamp} {
		v.Of(in)
	}
	for row := range in.Rows {
		cause := s.send(row, in.IsDeleted(row))
		if cause == nil {
			continue
		}
		if err := s.SetAside(in, row, cause); err != nil {
			return err
		}
		if s.updateKey != nil && !in.IsDeleted(row) {
			_ = s.send(row, true) // a key that cannot be written has no value to take back
		}
	}
	return nil
}

func (s *sinkOperator) send(row int, deleted bool) error {
	// A key that the failed update could not compute may be another's.
	if deleted && s.hasOwnKey && slices.ContainsFunc(s.key.Columns, func(c *columnar.Column) bool { return c.IsNull(row) }) {
		return nil
	}
	if err := s.encode(row, deleted); err != nil {
		return err
	}
	return s.write()
}

// onlyKey is that of updates with no key columns. It spells them as several would be spelt.
var onlyKey = []byte("[]")

var errBefore1970 = errors.New("a record's timestamp must be after the start of 1970")

func (s *sinkOperator) encode(row int, deleted bool) (err error) {
	r := &s.out
	r.Partition, r.Key, r.Value, r.TimestampMs, r.Headers = s.Partition, nil, nil, 0, nil
	if s.keys != nil {
		if r.Key, err = s.keys.Row(s.key.Columns, row); err != nil {
			return fmt.Errorf("its key: %w", err)
		}
		r.Partition = record.ByKey
	} else if s.updateKey != nil {
		r.Key, r.Partition = onlyKey, record.ByKey
	}
	if deleted {
		return nil
	}
	for _, c := range s.timestamp.Columns {
		r.TimestampMs = c.Time(row).UnixMilli()
		if r.TimestampMs <= 0 && !c.IsNull(row) {
			return errBefore1970
		}
	}
	if len(s.headers.Columns) > 0 {
		r.Headers = s.headersOf(row)
	}
	r.Value, err = s.values.Row(s.value.Columns, row)
	return err
}

// headersOf spreads a map, or a list of keys and values, and names any other column's header for it.
func (s *sinkOperator) headersOf(row int) []record.Header {
	s.headerList, s.headerText = s.headerList[:0], s.headerText[:0]
	text := func(one []*columnar.Column, row int) []byte {
		start, isNull := len(s.headerText), false
		if s.headerText, isNull = jsoncodec.AppendKey(s.headerText, one, row); isNull {
			return nil
		}
		if len(s.headerText) == start {
			return []byte{}
		}
		return s.headerText[start:]
	}
	for i, c := range s.headers.Columns {
		switch {
		case c.IsNull(row):
		case isPairs(c.Type):
			pair := c.Children[0].Children
			for at := int(c.Offsets[row]); at < int(c.Offsets[row+1]); at++ {
				if name := string(text(pair[:1], at)); !slices.Contains(s.staleHeaders, name) {
					s.headerList = append(s.headerList, record.Header{Key: name, Value: text(pair[1:], at)})
				}
			}
		default:
			s.headerList = append(s.headerList, record.Header{Key: s.headers.Schema[i].Name, Value: text(s.headers.Columns[i:i+1], row)})
		}
	}
	return s.headerList
}

func isPairs(t columnar.Type) bool {
	if t.Kind != columnar.List {
		return false
	}
	pair := t.Fields[0].Type.Fields
	return len(pair) == 2 && pair[0].Name == "key" && pair[1].Name == "value"
}

type rawSinkOperator struct{ writer }

func (s *rawSinkOperator) Push(_ int, in *op.Batch) error {
	for row := range in.Rows {
		r := s.RecordOf(in, row)
		if r == nil {
			if err := s.SetAside(in, row, errors.New("raw copies whole records, and this row is one of several in its record: remove raw, or copy from a source without columns")); err != nil {
				return err
			}
			continue
		}
		copied := record.Out{Partition: s.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers, TimestampMs: max(0, r.TimestampMs)}
		if err := s.writeRow(in, row, copied); err != nil {
			return err
		}
	}
	return nil
}
