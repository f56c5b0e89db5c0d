package avrocodec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

const (
	variable = `{'type':'record','name':'VariableScaleDecimal','namespace':'io.debezium.data','fields':[{'name':'scale','type':'int'},{'name':'value','type':'bytes'}]}`
	wide     = `{'type':'bytes','logicalType':'decimal','precision':64,'scale':2}`
)

func debezium(typ, name string) string {
	return `{'type':'` + typ + `','connect.version':1,'connect.name':'io.debezium.time.` + name + `'}`
}

func TestValuesAreReadAndWrittenBack(t *testing.T) {
	const nanos = `{'type':'long','logicalType':'timestamp-nanos'}`
	for _, c := range []struct {
		typ, declared, column string
		data                  []byte
		want                  string
		// written is what goes back, if that is not data.
		written []byte
	}{
		{typ: debezium("int", "Date"), column: "date", data: wire(2932896), want: `'9999-12-31'`},
		{typ: debezium("long", "Timestamp"), column: "timestamp", data: wire(-62135596800000), want: `'0001-01-01T00:00:00Z'`},
		{typ: "['null'," + debezium("long", "MicroTimestamp") + "]", column: "timestamp", data: wire(1, 253402300799999999), want: `'9999-12-31T23:59:59.999999Z'`},
		{typ: debezium("long", "NanoTimestamp"), column: "timestamp", data: wire(1798000000123456789), want: `'2026-12-23T04:26:40.123456789Z'`},
		{typ: debezium("long", "MicroTimestamp"), declared: "timestamp(ms)", data: wire(1), want: `'1970-01-01T00:00:00.000001Z'`},
		{typ: debezium("long", "MicroTimestamp"), declared: "int64", data: wire(5), want: `5`},
		{typ: debezium("long", "MicroTime"), column: "int64", data: wire(5), want: `5`},
		{typ: debezium("string", "ZonedTimestamp"), column: "timestamp", data: wire("9999-12-31T23:59:59.5Z"), want: `'9999-12-31T23:59:59.5Z'`},
		{typ: debezium("string", "IsoDate"), column: "date", data: wire("2024-02-29Z"), want: `'2024-02-29'`},
		{typ: `{'type':'bytes','connect.name':'org.apache.kafka.connect.data.Decimal','connect.parameters':{'scale':'2'}}`, column: "decimal(38,2)", data: wire("\xff"), want: `-0.01`},
		{typ: wide, column: "decimal(38,2)", data: wire("\x04\xd2"), want: `12.34`},
		{typ: variable, column: "decimal(38,9)", data: wire(1, "\x0f"), want: `1.500000000`, written: wire(9, "\x59\x68\x2f\x00")},
		{typ: variable, declared: "decimal(5,0)", data: wire(-2, "\x01"), want: `100`, written: wire(0, "\x64")},
		{typ: variable, declared: "struct<scale: int32, value: bytes>", data: wire(1, "\x0f"), want: `{'scale':1,'value':'Dw=='}`},
		{typ: "'int'", declared: "date(days)", data: wire(-1), want: `'1969-12-31'`},
		{typ: "'int'", declared: "bool", data: wire(1), want: `true`},
		{typ: micros, column: "timestamp", data: wire(-62135596800000000), want: `'0001-01-01T00:00:00Z'`},
		{typ: nanos, column: "timestamp", data: wire(-1), want: `'1969-12-31T23:59:59.999999999Z'`},
		{typ: date, declared: "timestamp", data: wire(2932896), want: `'9999-12-31T00:00:00Z'`},
		{typ: `{'type':'map','values':'int'}`, column: "map<string, int32>", data: wire(2, "a", 1, "b", 2, 1, "a", 3, 0), want: `{'b':2,'a':3}`, written: wire(2, "b", 2, "a", 3, 0)},
	} {
		s := mustParse(t, record("a "+c.typ))
		if c.declared != "" {
			c.column, c.declared = c.declared, "a: "+c.declared
		}
		batch := columnar.NewBatch(columnsOf(t, s, c.declared))
		require.Equal(t, "a: "+c.column, batch.Schema.String())
		d, err := s.NewDecoder(nil, batch.Schema)
		require.NoError(t, err, c.typ)
		require.NoError(t, d.Decode(c.data, batch), c.typ)
		require.Equal(t, quoted(`{'a':`+c.want+`}`), rowText(batch, 0))
		e, err := s.NewEncoder(batch.Schema)
		require.NoError(t, err, c.typ)
		written, err := e.AppendRow(nil, batch.Columns, 0)
		require.NoError(t, err, c.typ)
		if c.written == nil {
			c.written = c.data
		}
		require.Equal(t, c.written, written, c.typ)

		if c.want == `'0001-01-01T00:00:00Z'` {
			e, err = mustParse(t, record("a "+nanos)).NewEncoder(batch.Schema)
			require.NoError(t, err)
			_, err = e.AppendRow(nil, batch.Columns, 0)
			require.ErrorContains(t, err, "out of range for nanoseconds")
		}
	}
}

func FuzzConnectTypes(f *testing.F) {
	s := mustParse(f, record("v "+variable, "w "+wide, "d "+debezium("int", "Date"), "m "+debezium("long", "MicroTimestamp"), "z "+debezium("string", "ZonedTimestamp")))
	columns := columnsOf(f, s, "")
	d, err := s.NewDecoder(nil, columns)
	require.NoError(f, err)
	e, err := s.NewEncoder(columns)
	require.NoError(f, err)
	f.Add(wire(1, "\x0f", "\x04\xd2", 3, 253402300799999999, "2024-01-01T00:00:00Z"))
	f.Fuzz(func(t *testing.T, data []byte) {
		batch := columnar.NewBatch(columns)
		err := d.Decode(data, batch)
		requireRows(t, batch.Columns, batch.Rows)
		if err != nil {
			return
		}
		written, err := e.AppendRow(nil, batch.Columns, 0)
		require.NoError(t, err)
		require.NoError(t, d.Decode(written, batch))
		require.Equal(t, rowText(batch, 0), rowText(batch, 1))
	})
}
