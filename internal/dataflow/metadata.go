package dataflow

import (
	"math"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
)

// The hidden columns that say where a row came from.
const (
	keyColumn       = "__key"
	timestampColumn = "__timestamp"
	topicColumn     = "__topic"
	partitionColumn = "__partition"
	offsetColumn    = "__offset"
	headersColumn   = "__headers"
)

// The hidden columns that place a row in time.
const (
	timeColumn = "__time"
	// watermarkColumn is the watermark of the row's own input partition just before it.
	watermarkColumn = "__watermark"
	// orderColumn puts all rows in one order, whatever order they arrive in.
	orderColumn = "__order"
)

var (
	orderSchema = columnar.Schema{{Name: orderColumn, Type: bytesType}}
	timeSchema  = columnar.Schema{{Name: timeColumn, Type: timestampType}, {Name: watermarkColumn, Type: timestampType}, orderSchema[0]}
)

var (
	int64Type     = columnar.Type{Kind: columnar.Int64}
	float64Type   = columnar.Type{Kind: columnar.Float64}
	stringType    = columnar.Type{Kind: columnar.String}
	bytesType     = columnar.Type{Kind: columnar.Bytes}
	timestampType = columnar.Type{Kind: columnar.Timestamp}
)

var metadataSchema = columnar.Schema{
	{Name: keyColumn, Type: bytesType},
	{Name: timestampColumn, Type: timestampType},
	{Name: topicColumn, Type: stringType},
	{Name: partitionColumn, Type: columnar.Type{Kind: columnar.Int32}},
	{Name: offsetColumn, Type: int64Type},
	{Name: headersColumn, Type: columnar.ListOf(columnar.Type{Kind: columnar.Struct, Fields: columnar.Schema{
		{Name: "key", Type: stringType}, {Name: "value", Type: bytesType},
	}})},
}

// fillMetadata appends to a hidden column its value for each of the given records.
func (p *Partition) fillMetadata(name string, column *columnar.Column, origin []int32) {
	switch name {
	case keyColumn:
		for _, i := range origin {
			appendNullable(column, p.records[i].Key)
		}
	case timestampColumn:
		const perMs = int64(time.Millisecond)
		for _, i := range origin {
			if ms := p.records[i].TimestampMs; ms < 0 || ms > math.MaxInt64/perMs {
				column.AppendNull()
			} else {
				column.Ints = append(column.Ints, ms*perMs)
			}
		}
	case topicColumn:
		for range origin {
			column.AppendBytes([]byte(p.topic))
		}
	case partitionColumn:
		for range origin {
			column.Ints = append(column.Ints, int64(p.env.Partition))
		}
	case offsetColumn:
		for _, i := range origin {
			column.Ints = append(column.Ints, p.records[i].Offset)
		}
	case headersColumn:
		for _, i := range origin {
			appendHeaders(column, p.records[i].Headers)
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

// IsHidden reports whether a field has the name of a column that every source gives.
func IsHidden(f columnar.Field) bool {
	return metadataSchema.Index(f.Name) >= 0 || timeSchema.Index(f.Name) >= 0
}
