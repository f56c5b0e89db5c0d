package topologytest_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/format/avro"
	"github.com/varve-stream/varve/format/protobuf"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

// through runs a source of topic "in" into a sink of topic "out".
func through(t *testing.T, source topology.Source, sink topology.Sink, between ...func(topology.Stream) topology.Stream) *topologytest.Driver {
	return topologytest.New(t, throughJob(source, sink, between...))
}

func throughJob(source topology.Source, sink topology.Sink, between ...func(topology.Stream) topology.Stream) *topology.Builder {
	b := topology.NewBuilder("job")
	b.OnError(topology.DeadLetter)
	source.Topics, sink.Topic = []string{"in"}, "out"
	s := b.Source("in", source)
	for _, add := range between {
		s = add(s)
	}
	s.Sink("out", sink)
	return b
}

func valued(values ...string) (records []any) {
	for _, value := range values {
		records = append(records, topologytest.Record{Value: []byte(value)})
	}
	return records
}

func valuesOf(d *topologytest.Driver, topic string) (values []string) {
	for _, r := range d.Records(topic) {
		values = append(values, string(r.Value))
	}
	return values
}

func reasons(d *topologytest.Driver) (all []string) {
	for _, r := range d.Records("job-dead-letters") {
		all = append(all, string(r.Headers[len(r.Headers)-1].Value))
	}
	return all
}

func TestEveryFormatReadsWhatItWrites(t *testing.T) {
	const columns = "id: int64, price: decimal(10,2), at: timestamp, tags: map<string, int64>, lines: list<struct<sku: string>>"
	rows := []string{
		`{"id":1,"price":-12.5,"at":"2024-03-01T10:00:00.25Z","tags":{"a":1},"lines":[{"sku":"é"},{"sku":null}]}`,
		`{"id":null,"price":null,"at":null,"tags":{},"lines":[]}`,
	}
	files := fstest.MapFS{
		"sale.avsc": {Data: []byte(`{"type":"record","name":"Sale","fields":[{"name":"id","type":["null","long"]},
			{"name":"price","type":["null",{"type":"bytes","logicalType":"decimal","precision":10,"scale":2}]},
			{"name":"at","type":["null",{"type":"long","logicalType":"timestamp-millis"}]},{"name":"tags","type":{"type":"map","values":"long"}},
			{"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[{"name":"sku","type":["null","string"]}]}}}]}`)},
		"proto/shop/sale.proto": {Data: []byte(`syntax = "proto3"; import "shop/line.proto"; import "google/protobuf/timestamp.proto"; message Other {}
			message Sale { optional int64 id = 1; optional string price = 2; google.protobuf.Timestamp at = 3; map<string, int64> tags = 4; repeated Line lines = 5; }`)},
		"proto/shop/line.proto": {Data: []byte(`syntax = "proto3"; message Line { optional string sku = 1; }`)},
	}
	plain := through(t, topology.Source{Columns: columns}, topology.Sink{})
	plain.Send("in", valued(rows...)...)
	for _, format := range []topology.Format{
		{Type: topology.JSON}, {Type: topology.Arrow}, {Type: avro.Type, Schema: "sale.avsc", Files: files},
		{Type: protobuf.Type, Schema: "proto/shop/sale.proto", Message: "Sale", Files: files},
	} {
		for _, format.Compression = range []string{"", "gzip", "zstd"} {
			t.Run(format.Type+" "+format.Compression, func(t *testing.T) {
				writer, reader := through(t, topology.Source{Columns: columns}, topology.Sink{Format: format}), through(t, topology.Source{Columns: columns, Format: format}, topology.Sink{})
				writer.Send("in", valued(rows...)...)
				reader.Send("in", valued(append([]string{"\xff\xff\xffjunk"}, valuesOf(writer, "out")...)...)...)
				require.Equal(t, valuesOf(plain, "out"), valuesOf(reader, "out"))
				require.Len(t, reasons(reader), 1)
			})
		}
	}
}

func TestADecompressionBombCostsOnlyItself(t *testing.T) {
	pack := map[string]func([]byte) string{
		"gzip": func(plain []byte) string {
			var packed bytes.Buffer
			w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
			_, _ = w.Write(plain)
			require.NoError(t, w.Close())
			return packed.String()
		},
		"zstd": func(plain []byte) string {
			w, _ := zstd.NewWriter(nil)
			return string(w.EncodeAll(plain, nil))
		},
	}
	for kind, pack := range pack {
		d := through(t, topology.Source{Format: topology.Format{Type: topology.String, Compression: kind}}, topology.Sink{})
		d.Send("in", valued(pack([]byte("a")), pack(make([]byte, 64<<20+1)), pack([]byte("b")))...)
		require.Equal(t, []string{`{"value":"a"}`, `{"value":"b"}`}, valuesOf(d, "out"))
		require.Equal(t, []string{"it is over the limit of 64 MiB"}, reasons(d))
	}
}

func TestKeysBecomeColumns(t *testing.T) {
	for _, c := range []struct {
		format       topology.Format
		columns, key string
		want         string
	}{
		{columns: "shop: string", key: "a b", want: `"shop":"a b"`},
		{columns: "shop: int64, day: date", key: `[7, "2024-03-01"]`, want: `"shop":7,"day":"2024-03-01"`},
		{columns: "shop: int64, id: int64", key: `{"shop":7,"id":9}`, format: topology.Format{Type: topology.JSON}, want: `"shop":7`},
		{format: topology.Format{Type: topology.Bytes}, key: "\xff", want: `"key":"/w=="`},
		{format: topology.Format{Type: avro.Type, Schema: "k", Files: fstest.MapFS{"k": {Data: []byte(`"string"`)}}}, key: "\x04hi", want: `"key":"hi"`},
	} {
		d := through(t, topology.Source{Columns: "id: int64", KeyFormat: c.format, KeyColumns: c.columns}, topology.Sink{})
		d.Send("in", topologytest.Record{Key: []byte(c.key), Value: []byte(`{"id":1}`)}, topologytest.Record{Key: []byte(c.key), Value: []byte(`{`)})
		require.Equal(t, []string{`{"id":1,` + c.want + `}`}, valuesOf(d, "out"))
	}
	d := through(t, topology.Source{Columns: "id: int64", KeyColumns: "a: int64, b: int64"}, topology.Sink{})
	for _, key := range [][]byte{[]byte("[1]"), []byte("[1,2,3]"), []byte(`[1,"x"]`), []byte("1"), []byte("[1,2] x"), {}, nil} {
		d.Send("in", topologytest.Record{Key: key, Value: []byte(`{"id":1}`)})
	}
	require.Equal(t, []string{`{"id":1,"a":null,"b":null}`}, valuesOf(d, "out"))
	require.Len(t, reasons(d), 6)
	require.Equal(t, `its key: "[1]" is not a JSON array of a, b`, reasons(d)[0])
}

func TestATombstoneDeletesByItsDeclaredKey(t *testing.T) {
	b := topology.NewBuilder("job")
	prices := b.Source("prices", topology.Source{Topics: []string{"prices"}, Columns: "price: int64", KeyFormat: topology.Format{Type: topology.JSON}, KeyColumns: "id: int64"})
	b.Source("orders", topology.Source{Topics: []string{"orders"}, Columns: "id: int64"}).
		Join("priced", prices, topology.Join{By: []string{"id"}, AsOf: true}).Sink("out", topology.Sink{Topic: "out"})
	d, key := topologytest.New(t, b), []byte(`{"id":1}`)
	d.Send("prices", topologytest.Record{Key: key, Value: []byte(`{"price":5}`), Timestamp: time.Unix(10, 0)}, topologytest.Record{Key: key, Timestamp: time.Unix(30, 0)})
	d.Send("orders", topologytest.Record{Value: key, Timestamp: time.Unix(20, 0)}, topologytest.Record{Value: key, Timestamp: time.Unix(40, 0)})
	d.Drain()
	require.Equal(t, []string{`{"id":1,"price":5}`}, valuesOf(d, "out"))
}

func TestKeysHeadersAndTimestampsReachTheSink(t *testing.T) {
	d := through(t, topology.Source{Columns: "text: string, trace: int64"},
		topology.Sink{Format: topology.Format{Type: topology.String}, Key: []string{"__key"}, Headers: []string{"__headers", "trace"}, Timestamp: "__timestamp"})
	in := topologytest.Record{
		Key: []byte("\x00\xff"), Value: []byte(`{"text":"hello","trace":7}`), Timestamp: time.UnixMilli(1234),
		Headers: []topology.Header{{Key: "a", Value: []byte{}}, {Key: "b"}, {Key: "a", Value: []byte{0xfe}}},
	}
	d.Send("in", in)
	in.Value, in.Headers = []byte("hello"), append(in.Headers, topology.Header{Key: "trace", Value: []byte("7")})
	require.Equal(t, []topologytest.Record{in}, d.Records("out"))
}

func arrowRecord(t *testing.T, columns string, rows ...string) string {
	schema, err := columnar.ParseSchema(columns)
	require.NoError(t, err)
	batch, decoder := columnar.NewBatch(schema), jsoncodec.NewDecoder(schema)
	for _, row := range rows {
		require.NoError(t, decoder.Decode([]byte(row), batch))
	}
	stream, err := arrowipc.Append(nil, batch)
	require.NoError(t, err)
	return string(stream)
}

func TestTheRowsOfAnArrowRecordKeepTheirOrderAndFailAlone(t *testing.T) {
	d := through(t, topology.Source{Columns: "n: int64", Format: topology.Format{Type: topology.Arrow}, KeyColumns: "k: string"}, topology.Sink{},
		func(s topology.Stream) topology.Stream {
			return s.Derive("rest", topology.As("rest", "10 % n")).
				Aggregate("ends", topology.Aggregate{By: []string{"k"}, Values: []topology.Column{topology.As("first", "first(rest)"), topology.As("last", "last(rest)"), topology.As("n", "count()")}})
		})
	value := []byte(arrowRecord(t, "n: int64", `{"n":7}`, `{"n":0}`, `{"n":9}`, `{"n":6}`))
	sent := bytes.Clone(value)
	d.Send("in", topologytest.Record{Key: []byte("x"), Value: value}, topologytest.Record{Value: []byte(arrowRecord(t, "n: int64"))})
	require.Equal(t, []string{`{"k":"x","first":3,"last":4,"n":3}`}, valuesOf(d, "out"))
	require.Equal(t, []string{`{"n":0,"k":"x"}`}, valuesOf(d, "job-dead-letters"))
	require.Equal(t, sent, value)
}

func TestArrowOutputIsSplitToFitItsTopic(t *testing.T) {
	const limit = 4000
	built, err := throughJob(topology.Source{Columns: "text: string"}, topology.Sink{Format: topology.Format{Type: topology.Arrow}}).Build()
	require.NoError(t, err)
	flow, err := exec.Open(dataflow.PlanOf(built), exec.Environment{Partitions: 1, Limits: map[string]record.Limits{"out": {MaxBytes: limit}}})
	require.NoError(t, err)
	var records []record.In
	var want, got []string
	for i := range 5000 {
		text := fmt.Sprint(i)
		if want = append(want, text); i == 77 {
			text, want = fmt.Sprintf("%*d", limit, i), want[:i]
		}
		records = append(records, record.In{Value: fmt.Appendf(nil, `{"text":%q}`, text)})
	}
	require.NoError(t, flow.Process(t.Context(), 0, records))
	sealed, err := flow.Seal(t.Context(), exec.Sealing{Epoch: exchange.NoEpoch})
	require.NoError(t, err)
	for r := range sealed.Output.All() {
		if r.Topic == "out" {
			require.Less(t, len(r.Value), limit)
			batch, err := arrowipc.Read(r.Value)
			require.NoError(t, err)
			for row := range batch.Rows {
				got = append(got, string(batch.Columns[0].Bytes(row)))
			}
		}
	}
	require.Equal(t, want, got)
	require.EqualValues(t, 1, sealed.Counts.Bad)
	require.Less(t, sealed.Output.Len(), 50)
}

func TestUnnestGivesARowForEachItem(t *testing.T) {
	source := topology.Source{Columns: "id: int64, lines: list<struct<sku: string>>, tags: map<string, int64>"}
	rows := valued(`{"id":1,"lines":[{"sku":"z"},null,{"sku":"a"}],"tags":{"x":5}}`, `{"id":2,"lines":[]}`, `{"id":3}`)
	unnest := func(u topology.Unnest, values ...topology.Column) *topologytest.Driver {
		d := through(t, source, topology.Sink{}, func(s topology.Stream) topology.Stream {
			return s.Unnest("each", u).Aggregate("seen", topology.Aggregate{By: []string{"id"}, Values: values})
		})
		d.Send("in", rows...)
		return d
	}
	d := unnest(topology.Unnest{Column: "lines", As: "line", Index: "place"},
		topology.As("n", "count()"), topology.As("a", "first(line.sku)"), topology.As("z", "last(line.sku)"), topology.As("p", "max(place)"), topology.As("x", `sum(tags.x + (tags["y"] ?? 0))`))
	require.Equal(t, []string{`{"id":1,"n":3,"a":"z","z":"a","p":2,"x":15}`}, valuesOf(d, "out"))
	d = unnest(topology.Unnest{Column: "tags", KeepEmpty: true}, topology.As("key", "max(tags.key)"))
	require.ElementsMatch(t, []string{`{"id":1,"key":"x"}`, `{"id":2,"key":null}`, `{"id":3,"key":null}`}, valuesOf(d, "out"))

	d = through(t, topology.Source{Columns: "n: list<int64>"}, topology.Sink{}, func(s topology.Stream) topology.Stream {
		return s.Unnest("each", topology.Unnest{Column: "n"}).Aggregate("sum", topology.Aggregate{Values: []topology.Column{topology.As("n", "sum(n)")}})
	})
	d.Send("in", valued(`{"n":[`+string(bytes.Repeat([]byte("1,"), 9999))+`1]}`)...)
	require.Equal(t, []string{`{"n":10000}`}, valuesOf(d, "out"))
}

func TestWrongFormatsAreRefusedByName(t *testing.T) {
	for want, nodes := range map[string]string{
		`:3: node "in": format cannot be "avr": did you mean "avro"?`: `format: avr}}`,
		"needs a schema registry: give --schema-registry":             `format: avro}}`,
		"reading the schema":                          `format: {type: avro, schema: missing.avsc}}}`,
		"give a schema file":                          `format: {type: avro, framing: none}}}`,
		"format json has no schema":                   `format: {schema: a.json}}}`,
		"format arrow needs columns":                  `format: arrow}}`,
		"a key cannot be arrow":                       `key_format: arrow}}`,
		"version is latest":                           `format: {type: avro, version: newest}}}`,
		"is int64 in the key and string in the value": `columns: {a: string}, key_columns: {a: int64}}}`,
		"only a list or a map":                        "columns: {a: string}}}\n  u: {from: in, unnest: a}",
		`already a column "b"`:                        "columns: {a: [string], b: bool}}}\n  u: {from: in, unnest: {column: a, as: b}}",
		"holds one column, and there are a, b":        "columns: {a: string, b: bool}}}\n  o: {from: in, sink: {topic: o, format: string}}",
		"it has no key":                               "columns: {a: string}}}\n  o: {from: in, sink: {topic: o, format: arrow, key: a}}",
		"needs a timestamp":                           "columns: {a: string}}}\n  o: {from: in, sink: {topic: o, timestamp: a}}",
		"no longer stand for any":                     "columns: {a: string}, format: arrow}}\n  o: {from: in, sink: {topic: o, raw: true}}",
	} {
		_, err := topology.ParsePipeline("job.yaml", []byte("name: job\nnodes:\n  in: {source: {topic: in, "+nodes))
		require.ErrorContains(t, err, want)
	}
}

func TestTheDriverSpeaksTheJobsFormats(t *testing.T) {
	type sale struct {
		Shop string
		N    int64
	}
	for _, kind := range []string{avro.Type, protobuf.Type, topology.Arrow} {
		b, format := topology.NewBuilder("job"), topology.Format{Type: kind}
		topology.Read[sale](b, "in", topology.Source{Topics: []string{"in"}, Format: format, KeyColumns: "Shop: string"}).Sink("out", topology.Sink{Topic: "out", Format: format})
		d := topologytest.New(t, b)
		d.Send("in", sale{"a", 1}, sale{"b", 2})
		require.Equal(t, []sale{{"a", 1}, {"b", 2}}, topologytest.Output[sale](d, "out"))
	}
}
