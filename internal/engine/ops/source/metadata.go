package source

import (
	"encoding/binary"
	"math"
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
		for _, i := range origin {
			switch ms := s.Records[i].TimestampMs; {
			case ms >= 0 && ms <= math.MaxInt64/perMs:
				column.Ints = append(column.Ints, ms*perMs)
			case ms < 0 || cell.AppendTime(ms, time.Millisecond, column) != nil:
				column.AppendNull()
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

// fillOrder spells each row's time, topic, partition, offset and place in its record so that bytes compare as they do.
func (s *sourceOperator) fillOrder(column *columnar.Column, origin []int32) {
	first := 0 // a record's rows are all in one batch
	for row, i := range origin {
		if i != origin[first] {
			first = row
		}
		column.Data = append(append(op.AppendOrdered(column.Data, s.orderTimes[row]), s.Topic...), 0)
		column.Data = op.AppendOrdered(binary.BigEndian.AppendUint32(column.Data, uint32(s.Partition)), s.Records[i].Offset)
		if s.IsSplit(i) {
			column.Data = binary.BigEndian.AppendUint32(column.Data, uint32(row-first))
		}
		column.AppendBytes(nil)
	}
}
