package op

import "github.com/varve-stream/varve/columnar"

// The hidden columns that say where a row came from.
const (
	KeyColumn       = "__key"
	TimestampColumn = "__timestamp"
	TopicColumn     = "__topic"
	PartitionColumn = "__partition"
	OffsetColumn    = "__offset"
	HeadersColumn   = "__headers"
)

// The hidden columns that place a row in time.
const (
	TimeColumn = "__time"
	// WatermarkColumn is the watermark of the row's own input partition just before it.
	WatermarkColumn = "__watermark"
	// OrderColumn puts all rows in one order, whatever order they arrive in.
	OrderColumn = "__order"
)

// Those columns, with their types.
var (
	OrderSchema = columnar.Schema{{Name: OrderColumn, Type: BytesType}}
	TimeSchema  = columnar.Schema{{Name: TimeColumn, Type: TimestampType}, {Name: WatermarkColumn, Type: TimestampType}, OrderSchema[0]}
)

// Types that many nodes need.
var (
	Int64Type     = columnar.Type{Kind: columnar.Int64}
	Float64Type   = columnar.Type{Kind: columnar.Float64}
	StringType    = columnar.Type{Kind: columnar.String}
	BytesType     = columnar.Type{Kind: columnar.Bytes}
	TimestampType = columnar.Type{Kind: columnar.Timestamp}
)

// MetadataSchema has the columns that say where a row came from.
var MetadataSchema = columnar.Schema{
	{Name: KeyColumn, Type: BytesType},
	{Name: TimestampColumn, Type: TimestampType},
	{Name: TopicColumn, Type: StringType},
	{Name: PartitionColumn, Type: columnar.Type{Kind: columnar.Int32}},
	{Name: OffsetColumn, Type: Int64Type},
	{Name: HeadersColumn, Type: columnar.ListOf(columnar.Type{Kind: columnar.Struct, Fields: columnar.Schema{
		{Name: "key", Type: StringType}, {Name: "value", Type: BytesType},
	}})},
}

// IsHidden reports whether a field has the name of a column that every source gives.
func IsHidden(f columnar.Field) bool {
	return MetadataSchema.Index(f.Name) >= 0 || TimeSchema.Index(f.Name) >= 0
}
