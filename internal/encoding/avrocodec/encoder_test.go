package avrocodec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

func batchOf(t testing.TB, declared, row string) *columnar.Batch {
	columns, err := columnar.ParseSchema(declared)
	require.NoError(t, err)
	batch := columnar.NewBatch(columns)
	require.NoError(t, jsoncodec.NewDecoder(columns).Decode([]byte(quoted(row)), batch))
	return batch
}

func TestEncode(t *testing.T) {
	for _, c := range []struct {
		avro, column, value string
		want                []byte
		refusal, failure    string
	}{
		{avro: "['int','long']", column: "int64", value: "1", want: wire(1, 1)},
		{avro: "['string','null']", column: "string", value: "null", want: wire(1)},
		{avro: "'long'", column: "timestamp(ms)", value: "5", want: wire(5)},
		{avro: "'string'", column: "date", value: "'2020-01-02'", want: wire("2020-01-02")},
		{avro: "'float'", column: "float64", value: "0.1", want: []byte{0xcd, 0xcc, 0xcc, 0x3d}},
		{avro: money, column: "int32", value: "-1", want: wire("\x9c")},
		{avro: money, column: "decimal(9,3)", value: "1.28", want: wire("\x00\x80")},
		{avro: "'int'", column: "string", value: "null", refusal: "cannot write string as Avro int"},
		{avro: point, column: "struct<x: int32>", value: "null", refusal: `field "a.y": no column`},
		{avro: point, column: "struct<z: int32>", value: "null", refusal: "`select`"},
		{avro: "'int'", column: "int32", value: "null", failure: "it is null"},
		{avro: "'null'", column: "int32", value: "1", failure: "only null"},
		{avro: "'int'", column: "int64", value: "2147483648", failure: "does not fit"},
		{avro: "'long'", column: "uint64", value: "9223372036854775808", failure: "does not fit"},
		{avro: "'double'", column: "int64", value: "9007199254740993", failure: "does not fit"},
		{avro: "'float'", column: "float64", value: "1e300", failure: "does not fit"},
		{avro: money, column: "decimal(9,3)", value: "1.001", failure: "does not fit"},
		{avro: money, column: "decimal(9,2)", value: "100", failure: "does not fit"},
		{avro: millis, column: "timestamp(us)", value: "1", failure: "finer than"},
		{avro: suit, column: "string", value: "'C'", failure: `"C" is not a symbol`},
		{avro: pair, column: "bytes", value: "'cw=='", failure: "it has 1 bytes"},
		{avro: uuid, column: "string", value: "'x'", failure: "not a UUID"},
		{avro: "['int','long']", column: "struct<int: int32, long: int64>", value: "{'int':1,'long':2}", failure: "union holds one"},
	} {
		t.Run(c.column+" "+c.value, func(t *testing.T) {
			batch := batchOf(t, "a: "+c.column, "{'a':"+c.value+"}")
			e, err := mustParse(t, record("d 'int','default':7", "a "+c.avro, "n ['int','null']")).NewEncoder(batch.Schema)
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			got, err := e.AppendRow(wire("kept"), batch.Columns, 0)
			if c.failure != "" {
				require.ErrorContains(t, err, c.failure)
				require.ErrorContains(t, err, `field "a"`)
				require.Equal(t, wire("kept"), got)
				return
			}
			require.NoError(t, err)
			require.Equal(t, wire("kept", 7, c.want, 1), got)
		})
	}
}

func TestDerivedSchemaHoldsItsColumns(t *testing.T) {
	const columns = "b: bool, i: int32, l: int64, u: uint64, f: float64, d: decimal(38,2), y: bytes, day: date, t: timestamp, " +
		"s: struct<x: struct<v: string>>, s_x: list<struct<v: string>>, m: map<string, int32>"
	for _, row := range []string{"{}", `{'b':true,'i':1,'l':2,'u':18446744073709551615,'f':0.1,'d':-999999999999999999999999999999999999.99,` +
		`'y':'cw==','day':'1969-01-01','t':'1969-01-01T00:00:00.000001Z','s':{'x':{'v':'é'}},'s_x':[null,{}],'m':{'k':null}}`} {
		batch := batchOf(t, columns, row)
		text, err := Language.Derive("shop.Row", batch.Schema)
		require.NoError(t, err)
		s := mustParse(t, text)
		require.Equal(t, "shop.Row", s.Name())
		e, err := s.NewEncoder(batch.Schema)
		require.NoError(t, err)
		data, err := e.AppendRow(nil, batch.Columns, 0)
		require.NoError(t, err)
		d, err := s.NewDecoder(s, batch.Schema)
		require.NoError(t, err)
		require.NoError(t, d.Decode(data, batch))
		require.Equal(t, rowText(batch, 0), rowText(batch, 1))
	}
}

func TestDeriveRefuses(t *testing.T) {
	whole := columnar.Type{Kind: columnar.Int64}
	_, err := derive("a-b", columnar.Schema{{Name: "a", Type: whole}})
	require.ErrorContains(t, err, "rename")
	_, err = derive("R", columnar.Schema{{Name: "a b", Type: whole}})
	require.ErrorContains(t, err, `column "a b" is not a legal Avro name, so rename`)
	_, err = derive("R", columnar.Schema{{Name: "a", Type: columnar.MapOf(whole, whole)}})
	require.ErrorContains(t, err, "string keys")
}
