package jsoncodec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// Connect's schemas are written here without their braces, so that a field's name can be added.
const (
	int64Schema  = `"type":"int64","optional":true`
	stringSchema = `"type":"string"`
)

var (
	centsSchema    = decimalOf(2)
	daysSchema     = named("int32", "io.debezium.time.Date")
	microsSchema   = named("int64", "io.debezium.time.MicroTimestamp")
	variableSchema = structOf("scale", `"type":"int32"`, "value", `"type":"bytes"`) + `,"name":"io.debezium.data.VariableScaleDecimal"`
	saleSchema     = structOf("id", int64Schema, "price", centsSchema)
)

func named(base, name string) string { return fmt.Sprintf(`"type":%q,"name":%q`, base, name) }

func decimalOf(scale int) string {
	return named("bytes", "org.apache.kafka.connect.data.Decimal") + fmt.Sprintf(`,"parameters":{"scale":"%d"}`, scale)
}

func arrayOf(items string) string { return `"type":"array","items":{` + items + `}` }

func mapOf(keys, values string) string {
	return `"type":"map","keys":{` + keys + `},"values":{` + values + `}`
}

func structOf(namesAndSchemas ...string) string {
	var fields []string
	for i := 0; i < len(namesAndSchemas); i += 2 {
		fields = append(fields, fmt.Sprintf(`{%s,"field":%q}`, namesAndSchemas[i+1], namesAndSchemas[i]))
	}
	return `"type":"struct","fields":[` + strings.Join(fields, ",") + `]`
}

func envelope(schema, payload string) string {
	return `{"schema":{` + schema + `},"payload":` + payload + `}`
}

func oneField(schema, value string) string { return envelope(structOf("v", schema), `{"v":`+value+`}`) }

func encodeAll(batch *columnar.Batch) string {
	var text []byte
	encoder := jsoncodec.NewEncoder(batch.Schema)
	for row := range batch.Rows {
		text = encoder.AppendRow(text, batch.Columns, row)
	}
	return string(text)
}

const (
	sale      = "id: int64, price: decimal(10,2)"
	saleAfter = "after: struct<price: decimal(10,2)>"
)

// Each case has either the rows, or part of the error. A fault of the record, not of a value, is found even if no column is read.
var producerCases = []struct{ columns, decimals, record, rows, valueFault, recordFault string }{
	// Logical types.
	{columns: "v: decimal(10,2)", record: oneField(centsSchema, `"1234"`), rows: `{"v":-26588.24}`},
	{columns: "v: decimal(10,3)", decimals: "text", record: oneField(centsSchema, `"B88="`), rows: `{"v":19.990}`},
	{columns: "v: decimal(10,1)", record: oneField(centsSchema, `"B88="`), valueFault: "too many digits after"},
	{columns: "v: decimal(3,2)", record: oneField(centsSchema, `"B88="`), valueFault: "out of range"},
	{columns: "v: decimal(10,2)", record: oneField(centsSchema, `19.99`), rows: `{"v":19.99}`},
	{columns: "v: decimal(10,2)", record: oneField(centsSchema, `"19.99"`), valueFault: "not a decimal in base64"},
	{columns: "v: float64", record: oneField(centsSchema, `"1234"`), rows: `{"v":-26588.24}`},
	{columns: "v: string", record: oneField(centsSchema, `"\/w=="`), rows: `{"v":"-0.01"}`},
	{columns: "v: bytes", record: oneField(centsSchema, `"1234"`), rows: `{"v":"1234"}`},
	{columns: "v: int64", record: oneField(decimalOf(-2), `"Kg=="`), rows: `{"v":4200}`},
	{columns: "v: bool", record: oneField(decimalOf(0), `"AQ=="`), rows: `{"v":true}`},
	{columns: "v: decimal(10,2)", decimals: "base64", record: oneField(stringSchema, `"1234"`), rows: `{"v":1234.00}`},
	{columns: "v: decimal(10,2)", record: oneField(`"type":"bytes"`, `"1234"`), valueFault: "decimals: base64"},
	{columns: "v: string", record: oneField(variableSchema, `{"scale":5,"value":"BMsv"}`), rows: `{"v":"3.14159"}`},
	{columns: "v: struct<scale: int32>", record: oneField(variableSchema, `{"scale":5,"value":"BMsv"}`), rows: `{"v":{"scale":5}}`},
	{columns: "v: date", record: oneField(daysSchema, `-365`), rows: `{"v":"1969-01-01"}`},
	{columns: "v: date(20060102)", record: oneField(named("int32", "org.apache.kafka.connect.data.Date"), `19800`), rows: `{"v":"2024-03-18"}`},
	{columns: "v: date", record: oneField(named("string", "io.debezium.time.IsoDate"), `"2024-03-18Z"`), rows: `{"v":"2024-03-18"}`},
	{columns: "v: timestamp(ms)", record: oneField(daysSchema, `19800`), rows: `{"v":"2024-03-18T00:00:00Z"}`},
	{columns: "v: string", record: oneField(daysSchema, `19800`), rows: `{"v":"2024-03-18"}`},
	{columns: "v: int32", record: oneField(daysSchema, `19800`), rows: `{"v":19800}`},
	{columns: "v: date(days)", record: oneField(microsSchema, `19800`), valueFault: "not a date"},
	{columns: "v: timestamp(ms)", record: oneField(microsSchema, `1000001`), rows: `{"v":"1970-01-01T00:00:01.000001Z"}`},
	{columns: "v: timestamp", record: oneField(microsSchema, `253402300799999999`), rows: `{"v":"9999-12-31T23:59:59.999999Z"}`},
	{columns: "v: timestamp", record: oneField(microsSchema, `9223372036825200000`), valueFault: "range of timestamps"},
	{columns: "v: timestamp", record: oneField(named("int64", "org.apache.kafka.connect.data.Timestamp"), `-62135596800000`), rows: `{"v":"0001-01-01T00:00:00Z"}`},
	{columns: "v: timestamp", record: oneField(named("int64", "io.debezium.time.NanoTimestamp"), `1`), rows: `{"v":"1970-01-01T00:00:00.000000001Z"}`},
	{columns: "v: timestamp(us)", record: oneField(named("string", "io.debezium.time.ZonedTimestamp"), `"2025-01-01T10:05:00+02:00"`), rows: `{"v":"2025-01-01T08:05:00Z"}`},
	{columns: "v: timestamp(s)", record: oneField(int64Schema, `1`), rows: `{"v":"1970-01-01T00:00:01Z"}`},
	{columns: "v: int64", record: oneField(named("int64", "io.debezium.time.MicroTime"), `36300000001`), rows: `{"v":36300000001}`},
	{columns: "v: list<struct<price: decimal(10,2)>>", record: oneField(arrayOf(saleSchema), `[null,{"price":"1234"}]`), rows: `{"v":[null,{"price":-26588.24}]}`},
	{columns: "v: map<string, date>", record: oneField(mapOf(stringSchema, daysSchema), `{"a":1}`), rows: `{"v":{"a":"1970-01-02"}}`},
	{columns: "v: struct<a: date>", record: oneField(mapOf(stringSchema, daysSchema), `{"a":1}`), rows: `{"v":{"a":"1970-01-02"}}`},
	{columns: "v: map<date, float64>", record: oneField(mapOf(daysSchema, centsSchema), `[[1,"1234"]]`), rows: `{"v":{"1970-01-02":-26588.24}}`},
	{columns: "v: map<string, decimal(10,2)>", record: oneField(saleSchema, `{"price":"1234"}`), valueFault: "decimals: base64"},
	{columns: "v: struct<price: decimal(10,2)>", record: oneField(named("string", "io.debezium.data.Json"), `"{\"price\":\"1234\"}"`), rows: `{"v":{"price":1234.00}}`},

	// The envelope.
	{columns: sale, record: ` { "payload" : {"price":"B88=","id":1} , "schema" : {` + saleSchema + `} } `, rows: `{"id":1,"price":19.99}`},
	{columns: sale, record: envelope(saleSchema, `null`), recordFault: jsoncodec.ErrNullPayload.Error()},
	{columns: sale, record: `{"schema":null,"payload":null}`, recordFault: jsoncodec.ErrNullPayload.Error()},
	{columns: sale, record: `{"schema":null,"payload":{"price":"1234"}}`, rows: `{"id":null,"price":1234.00}`},
	{columns: sale, record: envelope(saleSchema, `{"id":1,}`), recordFault: "invalid JSON"},
	{columns: sale, record: envelope(saleSchema, `{"other":1}`), recordFault: `none of the record's fields ("other")`},
	{columns: sale, record: envelope(saleSchema, `7`), recordFault: "declare one column"},
	{columns: sale, record: envelope(stringSchema, `"{\"id\":1,\"price\":\"1234\"}"`), rows: `{"id":1,"price":1234.00}`},
	{columns: sale, record: envelope(stringSchema, `"{\"id\""`), recordFault: "not JSON"},
	{columns: sale, record: envelope(mapOf(stringSchema, int64Schema), `{"id":1}`), rows: `{"id":1,"price":null}`},
	{columns: sale, record: envelope(arrayOf(saleSchema), `[{"id":1},{"price":"B88="}]`), rows: `{"id":1,"price":null}{"id":null,"price":19.99}`},
	{columns: sale, record: `{"schema":"v1","payload":{"id":1}}`, recordFault: "not Connect's"},
	{columns: sale, record: envelope(`"type":"array"`, `[]`), recordFault: "a type is missing"},
	{columns: sale, record: oneField(named("bytes", "org.apache.kafka.connect.data.Decimal"), `"AA=="`), recordFault: "no scale"},
	{columns: sale, record: `{"schema":null,"payload":{"id":1},"id":2}`, rows: `{"id":2,"price":null}`},
	{columns: "day: date", record: envelope(daysSchema, `1`), rows: `{"day":"1970-01-02"}`},
	{columns: "value: string", record: envelope(stringSchema, `"{}"`), rows: `{"value":"{}"}`},
	{columns: "schema: struct<type: string>, payload: string", record: envelope(saleSchema, `{"id":1}`), rows: `{"schema":{"type":"struct"},"payload":"{\"id\":1}"}`},
	{columns: "payload: struct<id: int64>", record: `{"schema":"v1","payload":{"id":1}}`, rows: `{"payload":{"id":1}}`},
	{columns: "payload: struct<price: decimal(10,2)>", record: envelope(saleSchema, `{"price":"1234"}`), valueFault: "decimals: base64"},
	{columns: "id: int64, payload: string", record: envelope(structOf("id", int64Schema, "payload", stringSchema), `{"id":1,"payload":"p"}`), rows: `{"id":1,"payload":"p"}`},

	// Decimals without a schema.
	{columns: sale, record: `{"price":"1234"}`, rows: `{"id":null,"price":1234.00}`},
	{columns: sale, decimals: "base64", record: `{"id":"17","price":"1234"}`, rows: `{"id":17,"price":-26588.24}`},
	{columns: sale, decimals: "base64", record: `{"price":1234}`, rows: `{"id":null,"price":1234.00}`},
	{columns: sale, decimals: "base64", record: `{"price":"12.5"}`, valueFault: "not a decimal in base64"},
	{columns: sale, decimals: "base64", record: `{"id":"1234"}`, valueFault: "scale is not known"},
	{columns: saleAfter, record: `{"after":{"price":"1234"},"op":"c"}`, valueFault: "decimals: text"},
	{columns: saleAfter, record: `{"op":"c","before":null,"after":{"price":"19.99"}}`, valueFault: "decimals: text"},
	{columns: saleAfter, record: `{"schema":null,"payload":{"after":{"price":"1234"},"op":"c"}}`, valueFault: "decimals: text"},
	{columns: saleAfter, record: `{"after":{"price":19.99},"op":"c"}`, rows: `{"after":{"price":19.99}}`},
	{columns: saleAfter, decimals: "text", record: `{"after":{"price":"1234"},"op":"c"}`, rows: `{"after":{"price":1234.00}}`},
	{columns: saleAfter, decimals: "base64", record: `{"after":{"price":"1234"},"op":"c"}`, rows: `{"after":{"price":-26588.24}}`},
	{columns: "event: struct<" + saleAfter + ">", record: `{"event":{"after":{"price":"1234"},"op":"c"}}`, valueFault: "decimals: text"},
	{columns: sale, record: `{"price":"1234","__deleted":"false"}`, valueFault: "decimals: text"},
	{columns: sale, record: `{"__source_ts_ms":1,"price":"1234"}`, valueFault: "decimals: text"},
	{columns: "f: float64", record: `{"f":"1234","__op":"c"}`, valueFault: "scale is not known"},
	{columns: "f: float64, m: map<int64, bool>", record: `{"f":"Infinity","m":{"1234":1},"__op":"c"}`, rows: `{"f":"Infinity","m":{"1234":true}}`},
	{columns: "a: string, b: string", record: `{"a":{"scale":5,"value":"BMsv"},"b":{"scale":5},"__op":"c"}`, rows: `{"a":"3.14159","b":"{\"scale\":5}"}`},
	{columns: "a: string", record: `{"a":{"scale":5,"value":"BMsv"}}`, rows: `{"a":"{\"scale\":5,\"value\":\"BMsv\"}"}`},

	// Names.
	{columns: sale, record: `{}`, rows: `{"id":null,"price":null}`},
	{columns: sale, record: `{"price":null,"other":1}`, rows: `{"id":null,"price":null}`},
	{columns: sale, record: `{"a":1,"b":2}`, recordFault: `none of the record's fields ("a", "b") is a declared column ("id", "price")`},
	{columns: sale, record: `{"before":null,"after":{"id":1},"op":"c"}`, recordFault: "declare after: {"},
	{columns: sale, record: `{"ID":1,"PRICE":2}`, recordFault: `column "id": the record spells it "ID"`},
	{columns: sale, record: `{"id":1,"\u0050rice":2}`, recordFault: `column "price": the record spells it "Price"`},
	{columns: sale, record: `{"ID":1,"id":2}`, rows: `{"id":2,"price":null}`},
	{columns: sale, record: `{"_id":1,"price":2}`, rows: `{"id":null,"price":2.00}`},
	{columns: "n: int64, order_id: int64", record: `{"n":1,"orderId":2}`, recordFault: `spells it "orderId"`},
	{columns: "n: int64, é: int64", record: `{"n":1,"É":2}`, recordFault: `spells it "É"`},
	{columns: "e: int64, E: int64", record: `{"E":1}`, rows: `{"e":null,"E":1}`},
	{columns: saleAfter, record: `{"after":{"PRICE":1}}`, valueFault: `column "after.price": the record spells it "PRICE"`},
	{columns: saleAfter, record: `{"after":{"other":1}}`, rows: `{"after":{"price":null}}`},

	// Arrays.
	{columns: sale, record: ` [ ] `},
	{columns: sale, record: `[{"id":1} , ` + envelope(saleSchema, `{"price":"1234"}`) + `,{"price":"1234"}]`, rows: `{"id":1,"price":null}{"id":null,"price":-26588.24}{"id":null,"price":1234.00}`},
	{columns: sale, record: `[{"id":1},{"id":"x"}]`, valueFault: `item 2 of the record's array: column "id"`},
	{columns: sale, record: `[{"id":1},{"ID":2}]`, recordFault: "item 2"},
	{columns: sale, record: `[{"id":1},null]`, recordFault: "item 2"},
	{columns: sale, record: `[{"id":1},[]]`, recordFault: "item 2"},
	{columns: sale, record: `[{"id":1}`, recordFault: "invalid JSON"},
	{columns: sale, record: `[{"id":1}]]`, recordFault: "nothing after"},
}

func TestProducersRecords(t *testing.T) {
	for _, c := range producerCases {
		batch, none := newBatch(t, c.columns), newBatch(t, "")
		options := jsoncodec.Options{Declared: batch.Schema, Decimals: c.decimals, Arrays: true}
		decoder, pruned := options.NewDecoder(batch.Schema), options.NewDecoder(nil)
		for range 2 { // The second time, names and schemas are known.
			batch.Truncate(0)
			require.NoError(t, decoder.Decode([]byte(`{}`), batch))
			first := encodeAll(batch)
			err, prunedErr := decoder.Decode([]byte(c.record), batch), pruned.Decode([]byte(c.record), none)
			if fault := c.valueFault + c.recordFault; fault != "" {
				require.ErrorContains(t, err, fault, c.record)
			} else {
				require.NoError(t, err, c.record)
			}
			require.Equal(t, first+c.rows, encodeAll(batch), c.record)
			require.Equal(t, batch.Rows, batch.Columns[0].Len(), c.record)
			require.Equal(t, c.recordFault != "", prunedErr != nil, c.record)
		}
	}
}

func TestProducersRecordsDoNotAllocate(t *testing.T) {
	for _, c := range producerCases {
		if c.rows == "" {
			continue
		}
		batch, record := newBatch(t, c.columns), []byte(c.record)
		decoder := jsoncodec.Options{Declared: batch.Schema, Decimals: c.decimals, Arrays: true}.NewDecoder(batch.Schema)
		require.Zero(t, testing.AllocsPerRun(10, func() {
			batch.Truncate(0)
			if err := decoder.Decode(record, batch); err != nil {
				t.Fatal(err)
			}
		}), c.record)
	}
}

// Far more schemas than a decoder remembers, with records between them that have none.
func TestEachRecordIsReadByItsOwnSchema(t *testing.T) {
	batch := newBatch(t, "v: string")
	decoder := jsoncodec.NewDecoder(batch.Schema)
	for i := range 2000 {
		scale := i * 7 % 300
		require.NoError(t, decoder.Decode([]byte(oneField(decimalOf(-scale), `"AQ=="`)), batch))
		require.Equal(t, "1"+strings.Repeat("0", scale), string(batch.Columns[0].Bytes(batch.Rows-1)))
		if i%3 == 0 {
			require.NoError(t, decoder.Decode([]byte(`{"v":"AQ=="}`), batch))
			require.Equal(t, "AQ==", string(batch.Columns[0].Bytes(batch.Rows-1)))
		}
	}
}

func TestOnlyAWholeRecordIsNull(t *testing.T) {
	batch, null := newBatch(t, sale), envelope(saleSchema, "null")
	decoder := jsoncodec.Options{Arrays: true}.NewDecoder(batch.Schema)
	require.ErrorIs(t, decoder.Decode([]byte(null), batch), jsoncodec.ErrNullPayload)
	err := decoder.Decode([]byte("["+null+"]"), batch)
	require.Error(t, err)
	require.NotErrorIs(t, err, jsoncodec.ErrNullPayload)
}

func TestArraysAreAskedForAndBounded(t *testing.T) {
	none := newBatch(t, "")
	for _, record := range []string{`[{}]`, envelope(arrayOf(saleSchema), `[{},{}]`)} {
		require.Error(t, jsoncodec.Options{Declared: newBatch(t, sale).Schema}.NewDecoder(nil).Decode([]byte(record), none))
	}
	wide := make(columnar.Schema, 1023)
	decoder := jsoncodec.Options{Declared: wide, Arrays: true}.NewDecoder(nil)
	require.ErrorIs(t, decoder.Decode([]byte("["+strings.Repeat("{},", cell.MaxPerRecord/1024)+"{}]"), none), cell.ErrTooMany)
	require.Zero(t, none.Rows)
}

func TestEnvelopeColumnsReadTheirRecord(t *testing.T) {
	withPrecision := strings.Replace(centsSchema, `"scale"`, `"connect.decimal.precision":"10","scale"`, 1)
	for _, c := range []struct{ record, columns string }{
		{oneField(withPrecision, `"B88="`), "v: decimal(10,2)"}, {oneField(centsSchema, `"B88="`), "v: decimal(38,2)"},
		{oneField(decimalOf(-2), `"B88="`), "v: decimal(38,0)"}, {oneField(decimalOf(40), `"B88="`), "v: string"},
		{oneField(arrayOf(variableSchema), `[{"scale":0,"value":"AQ=="}]`), "v: list<string>"},
		{oneField(structOf("d", daysSchema, "t", microsSchema), `{"d":1,"t":1}`), "v: struct<d: date, t: timestamp>"},
		{oneField(mapOf(`"type":"int16"`, `"type":"float"`), `[[1,1.5]]`), "v: map<int32, float64>"},
		{oneField(mapOf(saleSchema, int64Schema), `[[{"id":1},1]]`), "v: string"}, {oneField(structOf(), `{}`), "v: string"},
		{envelope(int64Schema, `1`), "value: int64"}, {envelope(mapOf(stringSchema, int64Schema), `{"a":1}`), "value: map<string, int64>"},
	} {
		columns, ok := jsoncodec.EnvelopeColumns([]byte(c.record))
		require.True(t, ok, c.record)
		require.Equal(t, c.columns, columns.String())
		batch := columnar.NewBatch(columns)
		require.NoError(t, jsoncodec.Options{Declared: columns}.NewDecoder(columns).Decode([]byte(c.record), batch))
		require.False(t, batch.Columns[0].IsNull(0), c.record)
	}
	for _, record := range []string{``, `[]`, `{"id":1}`, `{"schema":null,"payload":{}}`, `{"schema":"v1","payload":{}}`, envelope(saleSchema, `{`)} {
		_, ok := jsoncodec.EnvelopeColumns([]byte(record))
		require.False(t, ok, record)
	}
}

func TestChangeEventsAreKnownByTheirNames(t *testing.T) {
	for record, want := range map[string]bool{
		`{"after":{},"op":"c"}`: true, `{"id":1,"__deleted":"false"}`: true, `{"op":"add"}`: false, `{"before":1,"after":2}`: false, `{"__op":`: false, ``: false,
	} {
		require.Equal(t, want, jsoncodec.IsChangeEvent([]byte(record)), record)
	}
}

func TestTimesPastNanosecondsAreEachWrittenAsTheyAre(t *testing.T) {
	const rows = `{"t":"9999-12-31T00:00:00Z"}{"t":"2262-04-11T23:47:16.854775807Z"}{"t":"9998-12-31T00:00:00Z"}`
	batch := newBatch(t, "t: timestamp")
	require.NoError(t, jsoncodec.Options{Arrays: true}.NewDecoder(batch.Schema).Decode([]byte("["+strings.ReplaceAll(rows, "}{", "},{")+"]"), batch))
	require.Equal(t, rows, encodeAll(batch))
}
