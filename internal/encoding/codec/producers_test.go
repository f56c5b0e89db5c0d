package codec_test

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/srclient"
)

// served is a registry behind the real client. Its schemas have ' for ".
type served struct {
	*srclient.Registry
	t      *testing.T
	client *sr.Client
}

func serve(t *testing.T) served {
	server := srfake.New()
	t.Cleanup(server.Close)
	client, err := sr.NewClient(sr.URLs(server.URL()))
	require.NoError(t, err)
	return served{srclient.New(client), t, client}
}

func (s served) register(subject string, kind sr.SchemaType, text string, references ...sr.SchemaReference) sr.SubjectSchema {
	created, err := s.client.CreateSchema(s.t.Context(), subject, sr.Schema{Type: kind, Schema: strings.ReplaceAll(text, "'", `"`), References: references})
	require.NoError(s.t, err)
	return created
}

func (s served) frame(subject string, kind sr.SchemaType, text string, references ...sr.SchemaReference) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(s.register(subject, kind, text, references...).ID)))
}

func (s served) reading(spec codec.Spec, columns string) reading {
	return newReading(s.t, resolve(s.t, s, spec, part(s.t, columns, false)))
}

func (r reading) take(topic, value string, headers ...record.Header) error {
	return r.reader.Read(r.t.Context(), topic, &record.In{Value: []byte(value), Headers: headers}, r.rows)
}

const events = `syntax = 'proto3'; package shop; message Paid { string user = 1; int64 cents = 2; }
	message LoggedIn { string user = 1; int64 at = 2; } message Ping { int64 n = 2; }`

func TestAnotherProtobufMessageIsBad(t *testing.T) {
	s := serve(t)
	frame := s.frame("orders-value", sr.TypeProtobuf, events)
	elsewhere := s.frame("other", sr.TypeProtobuf, `syntax = 'proto3'; package bank; message Paid { int64 account = 2; }`)
	const body = "\x0a\x01u\x10\x07"
	file := codec.Spec{Type: "protobuf", Framing: "confluent", Schema: "e.proto", Files: protoFiles("e.proto", "package shop; message Paid { string user = 1; int64 cents = 2; }")}
	for name, read := range map[string]reading{
		"latest":  s.reading(codec.Spec{Type: "protobuf"}, ""),
		"file":    s.reading(file, ""),
		"columns": s.reading(codec.Spec{Type: "protobuf"}, "user: string, cents: int64"),
		"named":   s.reading(codec.Spec{Type: "protobuf", Message: "Paid"}, "user: string, cents: int64"),
	} {
		require.NoError(t, read.take("orders", frame+"\x00"+body), name)
		for other, start := range map[string]string{"shop.LoggedIn": frame + "\x02\x02", "shop.Ping": frame + "\x02\x04", "bank.Paid": elsewhere + "\x00"} {
			err := read.take("orders", start+body)
			require.ErrorContains(t, err, other, name)
			require.ErrorContains(t, err, "skip_other_messages", name)
			require.NotErrorIs(t, err, codec.ErrOtherMessage, name)
		}
		require.Equal(t, `[{"user":"u","cents":7}]`, read.text(), name)
	}
}

func TestATopicIsSplitByMessage(t *testing.T) {
	const paid, refunded = `{'type':'record','name':'shop.Paid','fields':[{'name':'cents','type':'long'}]}`, `{'type':'record','name':'bank.Paid','fields':[{'name':'cents','type':'long'}]}`
	s := serve(t)
	proto, union := s.frame("proto", sr.TypeProtobuf, events), s.frame("union", sr.TypeAvro, "["+refunded+","+paid+"]")
	titled := func(title string) string {
		return s.frame(title, sr.TypeJSON, `{'title':'`+title+`','type':'object','properties':{'cents':{'type':'integer'}}}`)
	}
	for _, c := range []struct{ format, subject, wanted, other string }{
		{"protobuf", "proto", proto + "\x00\x10\x07", proto + "\x02\x02\x10\x08"},
		{"avro", "paid", s.frame("paid", sr.TypeAvro, paid) + "\x0e", s.frame("refunded", sr.TypeAvro, refunded) + "\x10"},
		{"avro", "union", union + "\x02\x0e", union + "\x00\x10"},
		{"avro", "union", union + "\x02\x0e", s.frame("older", sr.TypeAvro, "["+refunded+"]") + "\x00\x10"},
		{"json_schema", "shop.Paid", titled("shop.Paid") + `{"cents":7}`, titled("bank.Paid") + `{"cents":8}`},
	} {
		for _, version := range []int{0, 1} {
			spec := codec.Spec{Type: c.format, Subject: c.subject, Version: version, Message: "shop.Paid"}
			require.ErrorContains(t, s.reading(spec, "cents: int64").take("orders", c.other), "skip_other_messages", c)
			if version == 1 {
				require.Equal(t, c.wanted, string(write(t, resolve(t, s, spec, part(t, "cents: int64", true)), `{"cents":7}`)[0]))
			}
			spec.SkipOtherMessages = true
			read := s.reading(spec, "cents: int64")
			for range 2 {
				require.Same(t, codec.ErrOtherMessage, read.take("orders", c.other), c)
				require.NoError(t, read.take("orders", c.wanted), c)
			}
			require.Equal(t, `[{"cents":7},{"cents":7}]`, read.text(), c)
		}
	}
	nameless := s.frame("nameless", sr.TypeJSON, `{'type':'object'}`) + `{"cents":7}`
	require.ErrorContains(t, s.reading(codec.Spec{Type: "json_schema", Message: "Paid", SkipOtherMessages: true}, "cents: int64").take("orders", nameless), "it has no name")
	require.ErrorContains(t, s.reading(codec.Spec{Type: "avro"}, "CENTS: int64").take("orders", s.frame("paid", sr.TypeAvro, paid)+"\x0e"), "none of the columns CENTS")
	_, err := codec.Resolve(codec.Environment{Context: t.Context(), Registry: s}, codec.Spec{Type: "avro", Subject: "paid", Message: "Pais"}, part(t, "", false))
	require.ErrorContains(t, err, "the schema is of shop.Paid")
}

func TestAnIDMeansWhatItDoesInItsSubjectsContext(t *testing.T) {
	s := serve(t)
	frameOf := func(context, topic, first, second string) string {
		s.register(context+"line", sr.TypeAvro, `{'type':'record','name':'Line','fields':[{'name':'`+first+`','type':'long'},{'name':'`+second+`','type':'long'}]}`)
		return s.frame(context+topic+"-value", sr.TypeAvro, `{'type':'record','name':'Order','fields':[{'name':'line','type':'Line'}]}`, sr.SchemaReference{Name: "Line", Subject: "line", Version: 1})
	}
	frame := frameOf("", "returns", "qty", "cents")
	require.Equal(t, frame, frameOf(":.eu:", "orders", "cents", "qty"), "both contexts give out the same id")
	const columns, inOrder, swapped = "line: struct<cents: int64, qty: int64>", `{"line":{"cents":1,"qty":2}}`, `{"line":{"cents":2,"qty":1}}`
	value := frame + "\x02\x04"

	both := s.reading(codec.Spec{Type: "avro"}, columns)
	for _, topic := range []string{"orders", "returns", "orders"} {
		require.NoError(t, both.take(topic, value))
	}
	require.Equal(t, "["+inOrder+","+swapped+","+inOrder+"]", both.text())
	for _, read := range []reading{
		s.reading(codec.Spec{Type: "avro"}, ""), s.reading(codec.Spec{Type: "avro", Subject: ":.eu:orders-value"}, ""), s.reading(codec.Spec{Type: "avro", Subject: ":.eu:sibling"}, columns),
	} {
		require.NoError(t, read.take("orders", value))
		require.Equal(t, "["+inOrder+"]", read.text())
	}
	guess, err := codec.SniffRecord(t.Context(), s, codec.Part{Topic: "orders"}, nil, []byte(value))
	require.NoError(t, err)
	require.Equal(t, columns, guess.Columns.String())

	sink := codec.Spec{Type: "protobuf", Subject: ":.eu:out", Schema: "a.proto", Files: protoFiles("a.proto", `import "b.proto"; message A { B b = 1; }`, "b.proto", "message B { int64 n = 1; }")}
	written := write(t, resolve(t, s, sink, part(t, "b: struct<n: int64>", true)), `{"b":{"n":3}}`)[0]
	read := s.reading(codec.Spec{Type: "protobuf", Subject: ":.eu:out"}, "")
	require.NoError(t, read.add(written))
	require.Equal(t, `[{"b":{"n":3}}]`, read.text())
}

func TestASchemaIsNamedInAHeader(t *testing.T) {
	s := serve(t)
	guid, err := hex.DecodeString(strings.ReplaceAll(s.register("orders-value", sr.TypeProtobuf, events).GUID, "-", ""))
	require.NoError(t, err)
	byGUID, byID := "\x01"+string(guid), s.frame("orders-value", sr.TypeProtobuf, events)
	header := func(frame string) record.Header {
		return record.Header{Key: codec.ValueSchemaHeader, Value: []byte(frame)}
	}
	read := s.reading(codec.Spec{Type: "protobuf"}, "cents: int64")
	require.NoError(t, read.take("orders", "\x10\x01", header(byGUID+"\x00")))
	require.NoError(t, read.take("orders", byGUID+"\x00\x10\x02"))
	require.NoError(t, read.take("orders", "\x10\x03", header("stale"), header(byID+"\x00")))
	require.NoError(t, read.take("orders", byID+"\x00\x10\x04", record.Header{Key: codec.KeySchemaHeader, Value: []byte("a key's")}))
	require.ErrorContains(t, read.take("orders", "\x10\x05", header(byGUID+"\x02\x02")), "shop.LoggedIn")
	require.ErrorContains(t, read.take("orders", "\x10\x05", header(byGUID[:9])), "its header __value_schema_id")
	require.Equal(t, `[{"cents":1},{"cents":2},{"cents":3},{"cents":4}]`, read.text())

	guess, err := codec.SniffRecord(t.Context(), s, codec.Part{Topic: "orders"}, []record.Header{header(byGUID + "\x02\x02")}, []byte("\x10\x05"))
	require.NoError(t, err)
	require.Equal(t, "shop.LoggedIn", guess.Message)

	file := codec.Spec{Type: "protobuf", Schema: "e.proto", Files: protoFiles("e.proto", "message Paid { int64 cents = 2; }")}
	require.ErrorContains(t, s.reading(file, "").take("orders", "\x10\x05", header(byGUID+"\x02\x02")), "framing: confluent")
	file.Framing = "none"
	require.NoError(t, s.reading(file, "").take("orders", "\x10\x05", header(byGUID+"\x00")))
}

func TestFramedAvroBytesHaveNoLength(t *testing.T) {
	s := serve(t)
	frame, spec := s.frame("orders-value", sr.TypeAvro, `'bytes'`), codec.Spec{Type: "avro", Version: 1}
	read := s.reading(spec, "")
	for row, body := range map[string]string{`{"value":"BGFi"}`: "\x04ab", `{"value":""}`: "", `{"value":"` + strings.Repeat("AAAA", 99) + `"}`: strings.Repeat("\x00", 297)} {
		require.Equal(t, frame+body, string(write(t, resolve(t, s, spec, part(t, "value: bytes", true)), row)[0]))
		read.rows.Truncate(0)
		require.NoError(t, read.take("orders", frame+body))
		require.Equal(t, "["+row+"]", read.text())
	}
}

func TestDecimalsSaysWhatAStringHolds(t *testing.T) {
	s := serve(t)
	for format, frame := range map[string]string{codec.JSON: "", "json_schema": s.frame("orders-value", sr.TypeJSON, `{'type':'object'}`)} {
		for decimals, want := range map[string]string{"base64": "-26588.24", "text": "1234.00"} {
			read := s.reading(codec.Spec{Type: format, Decimals: decimals}, "price: decimal(10,2)")
			require.NoError(t, read.take("orders", frame+`{"price":"1234"}`))
			require.Equal(t, `[{"price":`+want+`}]`, read.text())
		}
	}
}

func TestJavasNumbersAreReadAndWritten(t *testing.T) {
	for _, c := range []struct{ format, column, value, wire string }{
		{codec.Long, "int64", "-2", "\xff\xff\xff\xff\xff\xff\xff\xfe"},
		{codec.Long, "string", `"42"`, "\x00\x00\x00\x00\x00\x00\x00\x2a"},
		{codec.Long, "timestamp(ms)", `"9999-12-31T23:59:59.999Z"`, "\x00\x00\xe6\x77\xd2\x1f\xdb\xff"},
		{codec.Int, "int32", "-2", "\xff\xff\xff\xfe"},
		{codec.Int, "int64", "258", "\x00\x00\x01\x02"},
		{codec.Int, "date(days)", `"1970-01-03"`, "\x00\x00\x00\x02"},
		{codec.Double, "float64", "-1.5", "\xbf\xf8\x00\x00\x00\x00\x00\x00"},
		{codec.Double, "int64", "2", "\x40\x00\x00\x00\x00\x00\x00\x00"},
	} {
		key := part(t, "k: "+c.column, false)
		key.IsKey = true
		f := resolve(t, nil, codec.Spec{Type: c.format}, key)
		read := newReading(t, f)
		require.ErrorContains(t, read.add([]byte("12345")), "bytes, and")
		require.NoError(t, read.add([]byte(c.wire)))
		require.Equal(t, `[{"k":`+c.value+`}]`, read.text())
		read.rows.Columns[0].AppendNull()
		writer, err := f.NewWriter()
		require.NoError(t, err)
		for row, want := range [][]byte{[]byte(c.wire), nil} {
			wire, err := writer.Row(read.rows.Columns, row)
			require.NoError(t, err)
			require.Equal(t, want, wire)
		}
		require.ErrorContains(t, newReading(t, resolve(t, nil, codec.Spec{}, key)).add([]byte(c.wire)), "key_format: long")
	}
	for format, row := range map[string]string{codec.Int: `{"n":2147483648}`, codec.Double: `{"n":9007199254740993}`} {
		transcoder, err := resolve(t, nil, codec.Spec{Type: format}, part(t, "n: int64", true)).NewTranscoder(t.Context())
		require.NoError(t, err)
		_, err = transcoder.FromJSON([]byte(row))
		require.ErrorContains(t, err, "does not fit format "+format)
	}
}

func TestSniffTellsJavasNumbersFromFrames(t *testing.T) {
	s := serve(t)
	frame := s.frame("orders-key", sr.TypeAvro, `'long'`)
	for key, want := range map[string]string{
		"\x00\x00\x00\x00\x00\x00\x00\x2a": codec.Long, "\x00\x00\x00\x2a": codec.Int, "12345678": codec.String,
		frame + "\x80\x80\x01": "avro", frame + "\x01\x02\x03": codec.Long,
	} {
		guess, err := codec.SniffRecord(t.Context(), s, codec.Part{Topic: "orders", IsKey: true}, nil, []byte(key))
		require.NoError(t, err)
		require.Equal(t, want, guess.Spec.Type, "%q", key)
	}
}

func TestNoRecordIsSkippedForAMessageThatNoSchemaHas(t *testing.T) {
	avro := func(name string) string {
		return `{'type':'record','name':'` + name + `','fields':[{'name':'cents','type':'long'}]}`
	}
	s := serve(t)
	skipping := func(format, message string) reading {
		return s.reading(codec.Spec{Type: format, Message: message, SkipOtherMessages: true}, "cents: int64")
	}
	loggedIn, refunded := s.frame("events", sr.TypeProtobuf, events)+"\x02\x02", s.frame("shop.Refunded", sr.TypeAvro, avro("shop.Refunded"))+"\x0e"
	s.register("shop.Paid", sr.TypeAvro, avro("shop.Paid"))
	s.register("orders-shop.Sent", sr.TypeAvro, avro("shop.Sent"))
	s.register("orders-value", sr.TypeAvro, avro("shop.Old"))
	s.register("orders-value", sr.TypeAvro, avro("shop.New"))
	require.Same(t, codec.ErrOtherMessage, skipping("protobuf", "Paid").take("orders", loggedIn))
	for _, message := range []string{"shop.Paid", "shop.Sent", "Old", "shop.New"} {
		require.Same(t, codec.ErrOtherMessage, skipping("avro", message).take("orders", refunded), message)
	}

	for format, other := range map[string]string{"protobuf": loggedIn, "avro": refunded} {
		err := skipping(format, "shop.Payd").take("orders", other)
		require.ErrorContains(t, err, "no schema is known to have the message shop.Payd", format)
		require.NotErrorIs(t, err, codec.ErrOtherMessage, format)
	}

	read := skipping("avro", "shop.Later")
	require.ErrorContains(t, read.take("orders", refunded), "no schema is known")
	require.NoError(t, read.take("orders", s.frame("elsewhere", sr.TypeAvro, avro("shop.Later"))+"\x0e"))
	require.Same(t, codec.ErrOtherMessage, read.take("orders", refunded), "a record has shown that the name is right")
}

// FuzzFraming reads any header and value with the schemas of a scratch registry, whose first id is 1<<30.
func FuzzFraming(f *testing.F) {
	registry := new(codec.Scratch)
	for _, entry := range []codec.Entry{
		{Type: "PROTOBUF", Text: strings.ReplaceAll(events, "'", `"`)},
		{Type: "AVRO", Text: `["null",{"type":"record","name":"Paid","fields":[{"name":"cents","type":"long"}]}]`},
		{Type: "AVRO", Text: `"bytes"`},
	} {
		_, err := registry.Identify(f.Context(), "", entry, true)
		require.NoError(f, err)
	}
	var readers []*codec.Reader
	columns := columnar.Schema{{Name: "cents", Type: columnar.Type{Kind: columnar.Int64}}}
	for _, spec := range []codec.Spec{{Type: "protobuf"}, {Type: "avro"}, {Type: "avro", Message: "Paid", SkipOtherMessages: true}, {Type: codec.Long}, {Type: codec.Int}, {Type: codec.Double}} {
		format, err := codec.Resolve(codec.Environment{Registry: registry}, spec, codec.Part{Columns: columns})
		require.NoError(f, err)
		reader, err := format.NewReader(columns)
		require.NoError(f, err)
		readers = append(readers, reader)
	}
	f.Add([]byte("\x00\x40\x00\x00\x00\x00"), []byte("\x10\x07"))
	f.Add([]byte{}, []byte("\x00\x40\x00\x00\x01\x02\x0e"))
	f.Add([]byte("\x010123456789abcdef\x02\x02"), []byte("\x00\x40\x00\x00\x02abc"))
	f.Fuzz(func(t *testing.T, header, value []byte) {
		in := &record.In{Value: value}
		if len(header) > 0 {
			in.Headers = []record.Header{{Key: codec.ValueSchemaHeader, Value: header}}
		}
		for _, reader := range readers {
			rows := columnar.NewBatch(columns)
			err := reader.Read(t.Context(), "orders", in, rows)
			require.Equal(t, err == nil, rows.Rows == 1)
			require.Equal(t, rows.Rows, rows.Columns[0].Len())
		}
		_, err := codec.SniffRecord(t.Context(), registry, codec.Part{}, in.Headers, value)
		require.False(t, codec.IsUnavailable(err))
	})
}
