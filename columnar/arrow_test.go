package columnar_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func TestEverySliceOfARecordRoundTrips(t *testing.T) {
	batch, rows := sample(t)
	record := batch.Record()
	for start := range batch.Rows + 1 {
		for end := start; end <= batch.Rows; end++ {
			got, err := columnar.FromRecord(record.NewSlice(int64(start), int64(end)))
			require.NoError(t, err)
			require.True(t, got.Schema.Equal(batch.Schema))
			require.Equal(t, rows[start:end], rowsOf(t, got))
		}
	}
}

func TestOnlyFromRecordCopies(t *testing.T) {
	batch, _ := sample(t)
	record := batch.Record()
	copied, err := columnar.FromRecord(record)
	require.NoError(t, err)
	batch.Column("l").Ints[0], batch.Column("s").Data[0] = 9, 'O'
	require.Equal(t, "9", record.Column(2).ValueStr(0))
	require.Equal(t, "One", record.Column(6).ValueStr(0))
	require.Equal(t, "one", string(copied.Column("s").Bytes(0)))
	require.EqualValues(t, 2, copied.Column("l").Ints[0])
}

func fromData(data arrow.ArrayData) (*columnar.Batch, error) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: data.DataType(), Nullable: true}}, nil)
	return columnar.FromRecord(array.NewRecord(schema, []arrow.Array{array.MakeFromData(data)}, -1))
}

func dataOf(t *testing.T, dataType arrow.DataType, values string) arrow.ArrayData {
	t.Helper()
	built, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(values))
	require.NoError(t, err)
	return built.Data()
}

func TestOtherArrowTypesAreWidened(t *testing.T) {
	types := arrow.PrimitiveTypes
	for _, c := range []struct {
		dataType arrow.DataType
		in, want string
	}{
		{types.Int8, `-128`, `-128`}, {types.Int16, `-300`, `-300`}, {types.Uint8, `255`, `255`}, {types.Uint16, `65535`, `65535`},
		{types.Uint32, `4294967295`, `4294967295`}, {types.Float32, `0.5`, `0.5`},
		{arrow.BinaryTypes.LargeString, `"é"`, `"é"`}, {arrow.BinaryTypes.LargeBinary, `"AAE="`, `"AAE="`},
		{arrow.LargeListOf(types.Int8), `[1,null]`, `[1,null]`},
		{arrow.FixedWidthTypes.Timestamp_s, `-1`, `"1969-12-31T23:59:59Z"`},
		{arrow.FixedWidthTypes.Timestamp_ms, `1`, `"1970-01-01T00:00:00.001Z"`},
		{arrow.FixedWidthTypes.Timestamp_us, `1`, `"1970-01-01T00:00:00.000001Z"`},
	} {
		got, err := fromData(dataOf(t, c.dataType, "[null,"+c.in+"]"))
		require.NoError(t, err)
		require.Equal(t, []string{`{"v":null}`, `{"v":` + c.want + `}`}, rowsOf(t, got))
	}
}

func TestNullSlotsAreBlanked(t *testing.T) {
	batch, _ := sample(t)
	fields := batch.Record().Column(10).(*array.List).ListValues()
	for _, column := range append(batch.Record().Columns(), fields) {
		data := column.Data()
		allNull := append([]*memory.Buffer{memory.NewBufferBytes(make([]byte, 8))}, data.Buffers()[1:]...)
		got, err := fromData(array.NewData(data.DataType(), data.Len(), allNull, data.Children(), data.Len(), 0))
		require.NoError(t, err)
		want := columnar.NewBatch(got.Schema)
		for range got.Rows {
			want.Columns[0].AppendNull()
		}
		require.Equal(t, want.Columns, got.Columns)
	}
}

func TestBadRecordsAreRefused(t *testing.T) {
	text := func(offsets ...int32) arrow.ArrayData {
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes([]byte("abc"))}
		return array.NewData(arrow.BinaryTypes.String, len(offsets)-1, buffers, nil, 0, 0)
	}
	for want, data := range map[string]arrow.ArrayData{
		`column "v": the Arrow type duration[s]`: dataOf(t, arrow.FixedWidthTypes.Duration_s, `[]`),
		"the Arrow type map<":                    dataOf(t, arrow.MapOf(arrow.ListOf(arrow.BinaryTypes.String), arrow.BinaryTypes.String), `[]`),
		"the Arrow type float16":                 dataOf(t, arrow.ListOf(arrow.FixedWidthTypes.Float16), `[]`),
		"outside the range":                      dataOf(t, arrow.FixedWidthTypes.Timestamp_s, `[1000000000000]`),
		"out of order":                           text(0, 9, 3),
	} {
		_, err := fromData(data)
		require.ErrorContains(t, err, want)
	}
}
