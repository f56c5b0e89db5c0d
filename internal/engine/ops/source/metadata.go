package source

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/engine/op"
)

// fillMetadata appends to a hidden column its value for each of the given records.
func (s *sourceOperator) fillMetadata(name string, column *columnar.Column, origin []int32) {
	switch name {
	case op.KeyColumn:
		for _, i := range origin {
			appendNullable(column, s.Records[i].Key)
		}
	case op.TimestampColumn:
		const perMs = int64(time.Millisecond)
		times, records := slices.Grow(column.Ints, len(origin)), s.Records
		for _, i := range origin {
			ms := records[i].TimestampMs
			if ms >= 0 && ms <= math.MaxInt64/perMs {
				times = append(times, ms*perMs)
				continue
			}
			if column.Ints = times; ms < 0 || cell.AppendTime(ms, time.Millisecond, column) != nil {
				column.AppendNull()
			}
			times = column.Ints
		}
		column.Ints = times
	case op.TopicColumn:
		for range origin {
			column.AppendBytes([]byte(s.Topic))
		}
	case op.PartitionColumn:
		for range origin {
			column.Ints = append(column.Ints, int64(s.Partition))
		}
	case op.OffsetColumn:
		for _, i := range origin {
			column.Ints = append(column.Ints, s.Records[i].Offset)
		}
	case op.HeadersColumn:
		for _, i := range origin {
			appendHeaders(column, s.Records[i].Headers)
		}
	}
}

func appendHeaders(column *columnar.Column, headers []record.Header) {
	pairs := column.Children[0]
	for _, h := range headers {
		pairs.Children[0].AppendBytes([]byte(h.Key))
		appendNullable(pairs.Children[1], h.Value)
	}
	column.Offsets = append(column.Offsets, int32(pairs.Len()))
}

func appendNullable(column *columnar.Column, value []byte) {
	if value == nil {
		column.AppendNull()
	} else {
		column.AppendBytes(value)
	}
}

// fillOrder spells each row's time, topic, partition, offset and place in its record so that bytes compare as they do.
func (s *sourceOperator) fillOrder(column *columnar.Column, origin []int32) {
	spelt := binary.BigEndian.AppendUint32(append(append(op.AppendOrdered(s.speltOrder[:0], 0), s.Topic...), 0), uint32(s.Partition))
	s.speltOrder = op.AppendOrdered(spelt, 0)
	size, offsetAt, start := len(s.speltOrder), len(spelt), len(column.Data)
	if len(s.Split) == 0 {
		// Rows then differ only in two places, so the rest is copied in long runs.
		data := slices.Grow(column.Data, size*len(origin))[:start+size*len(origin)]
		for filled := start + copy(data[start:], s.speltOrder); filled < len(data); {
			filled += copy(data[filled:], data[start:min(filled, start+64*size)])
		}
		offsets, records, times := column.Offsets, s.Records, s.orderTimes
		for row, i := range origin {
			op.AppendOrdered(data[start:start], times[row])
			op.AppendOrdered(data[start+offsetAt:][:0], records[i].Offset)
			start += size
			offsets = append(offsets, int32(start))
		}
		column.Data, column.Offsets = data, offsets
		return
	}
	first := 0 // a record's rows are all in one batch
	for row, i := range origin {
		if i != origin[first] {
			first = row
		}
		column.Data = append(op.AppendOrdered(column.Data, s.orderTimes[row]), spelt[op.OrderedBytes:]...)
		if column.Data = op.AppendOrdered(column.Data, s.Records[i].Offset); s.IsSplit(i) {
			column.Data = binary.BigEndian.AppendUint32(column.Data, uint32(row-first))
		}
		column.AppendBytes(nil)
	}
}
