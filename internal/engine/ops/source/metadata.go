package source

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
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
		for _, i := range origin {
			if ms := s.Records[i].TimestampMs; ms < 0 || ms > math.MaxInt64/perMs {
				column.AppendNull()
			} else {
				column.Ints = append(column.Ints, ms*perMs)
			}
		}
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

// stamp gives each row its event time, and the watermark that stood before it.
func (s *sourceOperator) stamp(out *op.Batch, times, watermarks *columnar.Column) {
	s.recorded.Truncate(0)
	s.fillMetadata(op.TimestampColumn, s.recorded, out.Origin)
	declared := s.recorded
	if s.timeFrom != "" && !out.Tombstones {
		declared = out.Column(s.timeFrom)
	}
	times.AppendRange(declared, 0, out.Rows)
	if s.Resent != nil {
		s.orderTimes = s.Tracker.StampAgain(s.Topic, declared, s.recorded, watermarks)
		return
	}
	s.orderTimes = s.Tracker.Stamp(s.Topic, s.Now(), declared, s.recorded, out.Tombstones, watermarks)
}

// fillOrder spells each row's time, topic, partition, offset and place in its record so that bytes compare as they do.
func (s *sourceOperator) fillOrder(column *columnar.Column, origin []int32) {
	for row, i := range origin {
		column.Data = append(append(op.AppendOrdered(column.Data, s.orderTimes[row]), s.Topic...), 0)
		column.Data = op.AppendOrdered(binary.BigEndian.AppendUint32(column.Data, uint32(s.Partition)), s.Records[i].Offset)
		if s.manyRows {
			column.Data = binary.BigEndian.AppendUint32(column.Data, uint32(row))
		}
		column.AppendBytes(nil)
	}
}
