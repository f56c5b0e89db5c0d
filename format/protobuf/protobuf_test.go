package protobuf

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

const header = `syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
	import "google/type/date.proto"; import "confluent/type/decimal.proto"; import "confluent/meta.proto"; enum E { A = 0; B = 1; }`

const variable = "VariableScaleDecimal a = 1; message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withFields(fields string) *schema {
	head := header
	if strings.HasPrefix(fields, "required") {
		head = `syntax = "proto2";`
	}
	return must(parse(codec.Document{Text: head + "message M {" + fields + "}"})).(*schema)
}

func batchOf(s *schema, columns string) *columnar.Batch {
	if columns == "" {
		return columnar.NewBatch(must(s.Columns()))
	}
	return columnar.NewBatch(must(columnar.ParseSchema(columns)))
}

func lastRow(b *columnar.Batch) string {
	return string(jsoncodec.NewEncoder(b.Schema).AppendRow(nil, b.Columns, b.Rows-1))
}

func wireOf(s *schema, text string) []byte {
	m := dynamicpb.NewMessage(s.message)
	must(0, prototext.Unmarshal([]byte(text), m))
	return must(proto.Marshal(m))
}

func asDescriptor(s codec.Schema) string {
	return base64.StdEncoding.EncodeToString(must(proto.Marshal(protodesc.ToFileDescriptorProto(s.(*schema).message.ParentFile()))))
}

func TestParse(t *testing.T) {
	const text = `syntax = "proto3"; package p; import "o.proto"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
		message A { O o = 1; } message B { map<string, int32> m = 1; message C { confluent.type.Decimal d = 1
		[(confluent.field_meta) = {params: [{key: "precision", value: "8"}, {key: "scale", value: "2"}]}]; } }`
	const printed = `syntax = "proto3"; message B { repeated MEntry m = 1;
		message MEntry { option map_entry = true; string key = 1; int32 value = 2; } message C { bool c = 1; } }`
	references := []codec.Reference{{Name: "o.proto", Text: asDescriptor(must(parse(codec.Document{Text: "message O { optional bool b = 1; }"})))}}
	descriptor := asDescriptor(must(parse(codec.Document{Text: text, References: references})))
	assert.Equal(t, []string{"o.proto"}, must(imports(text)))
	assert.Equal(t, []string{"o.proto"}, must(imports(descriptor)))
	for _, c := range []struct {
		text, message string
		indexes       []int
		want          string
	}{
		{text, "p.A", []int{0}, "o: struct<b: bool>"},
		{text, "C", []int{1, 0}, "d: decimal(8,2)"},
		{descriptor, "B.C", []int{1, 1}, "d: decimal(8,2)"},
		{printed, "B", []int{0}, "m: map<string, int32>"},
		{printed, "C", []int{0, 1}, "c: bool"},
	} {
		assert.Equal(t, c.indexes, must(parse(codec.Document{Text: c.text, References: references, Message: c.message})).Indexes())
		assert.Equal(t, c.want, must(must(parse(codec.Document{Text: c.text, References: references, Indexes: c.indexes})).Columns()).String())
	}
	for want, document := range map[string]codec.Document{
		`"o.proto" is not among`:        {Text: text},
		"no message at indexes [7]":     {Text: printed, Indexes: []int{7}},
		`no message "X": it has B, B.C`: {Text: printed, Message: "X"},
		"syntax error":                  {Text: "message {"},
	} {
		_, err := parse(document)
		assert.ErrorContains(t, err, want)
	}
	for fields, want := range map[string]string{"M next = 1;": `"next" is recursive`, "message N {} N n = 1;": `"n" is a message with no fields`} {
		_, err := withFields(fields).Columns()
		assert.ErrorContains(t, err, want)
	}
}

func TestKnownImportsNeedNoReference(t *testing.T) {
	names := strings.Fields("confluent/type/variant confluent/types/decimal google/protobuf/struct google/protobuf/duration google/protobuf/field_mask")
	for _, name := range strings.Fields(`calendar_period color date datetime dayofweek decimal expr fraction interval latlng
		localized_text money month phone_number postal_address quaternion timeofday`) {
		names = append(names, "google/type/"+name)
	}
	text := `syntax = "proto3";`
	for _, name := range names {
		text += `import "` + name + `.proto";`
	}
	// Connect's converter does not import the file that defines field_meta.
	text += `message M { google.type.Money m = 1; confluent.type.Decimal d = 2 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}]; } // end`
	assert.Empty(t, must(imports(text)))
	s := must(parse(codec.Document{Text: text}))
	for _, s := range []codec.Schema{s, must(parse(codec.Document{Text: asDescriptor(s)}))} {
		assert.Equal(t, "m: struct<currency_code: string, units: int64, nanos: int32>, d: decimal(38,2)", must(s.Columns()).String())
	}
}

func TestDecode(t *testing.T) {
	const ts, dec = "google.protobuf.Timestamp a = 1;", "confluent.type.Decimal a = 1;"
	for _, c := range []struct{ writer, reader, columns, in, want string }{
		{"int64 a = 1; E b = 2; string c = 3; float d = 4;", "", "d: decimal(2,1), c: decimal(4,2), b: int32, a: timestamp(ms), z: bool",
			`a: 1000 b: B c: "1.5" d: 0.1`, `{"d":0.1,"c":1.50,"b":1,"a":"1970-01-01T00:00:01Z","z":null}`},
		{"int32 a = 1; E e = 4;", "int64 b = 1; string c = 2; repeated bool d = 3; E e = 4;", "", "a: -1 e: 7", `{"b":-1,"c":"","d":[],"e":"7"}`},
		{"int32 a = 1;", "sint32 a = 1;", "", "", "written as int32, which cannot be read as sint32"},
		{"int32 a = 1;", "int32 a = 1;", "b: int32", "", `"b" is not a field of M`},
		{"int64 a = 1;", "", "a: timestamp", "", "cannot read int64 as timestamp"},
		{"int64 a = 1;", "", "a: int32", "a: 3000000000", "out of range"},
		{"M m = 1; int32 a = 2;", "", "m: struct<a: int32>", "m { a: 1 m { a: 2 } }", `{"m":{"a":1}}`},
		{ts, "", "", "a { seconds: -1 nanos: 500000000 }", `{"a":"1969-12-31T23:59:59.5`},
		{ts, "", "", "a { seconds: 9223372036854775807 }", "outside the range"},
		{ts, "", "", "a { seconds: -62135596800 }", `{"a":"0001-01-01T00:00:00Z"}`},
		{ts, "", "a: string", "a { seconds: 253402300799 nanos: 999999000 }", `{"a":"9999-12-31T23:59:59.999999Z"}`},
		{ts, "", "", "a { seconds: 253500000000 }", "outside the range"},
		{"int32 a = 1; int32 b = 2;", "", "a: date(days), b: bool", "a: 2 b: 1", `{"a":"1970-01-03","b":true}`},
		{"int32 a = 1;", "", "a: bool", "a: 2", "cannot read 2 as bool"},
		{variable, "", "", `a { scale: 1 value: "\x0f" }`, `{"a":1.500000000}`},
		{"google.type.Date a = 1;", "", "", "a { year: 2023 month: 2 day: 29 }", "not a whole date"},
		{"google.protobuf.Int32Value a = 1; google.protobuf.StringValue b = 2;", "", "", "a {}", `{"a":0,"b":null}`},
		{dec, "", "a: decimal(5,2)", `a { value: "\xff\x7f" scale: 1 }`, `{"a":-12.90}`},
		{dec, "", "a: int64", `a { value: "\x05" scale: -2 }`, `{"a":500}`},
		{dec, "", "a: decimal(5,2)", `a { value: "\x01" scale: 3 }`, "cannot read 0.001"},
		{dec, "", "", `a { value: "\x01" scale: -2147483648 }`, "cannot read"},
		{"required int32 a = 1; optional int32 b = 2 [default = 5]; repeated group G = 3 { optional int32 x = 4; }", "", "",
			"a: 1 G { x: 2 }", `{"a":1,"b":null,"g":[{"x":2}]}`},
	} {
		writer := withFields(c.writer)
		batch, reader := (*columnar.Batch)(nil), codec.Schema(nil)
		if c.reader != "" {
			reader = withFields(c.reader)
			batch = batchOf(reader.(*schema), c.columns)
		} else {
			batch = batchOf(writer, c.columns)
		}
		d, err := writer.NewDecoder(reader, batch.Schema)
		if err == nil {
			err = d.Decode(wireOf(writer, c.in), batch)
		}
		if err != nil {
			assert.ErrorContains(t, err, c.want)
		} else {
			assert.Contains(t, lastRow(batch), c.want)
		}
	}
}

func TestDecodeLimits(t *testing.T) {
	s := withFields("message N { int32 a = 1; } repeated N n = 1; string s = 2;")
	batch := batchOf(s, "")
	d := must(s.NewDecoder(nil, batch.Schema)).(*decoder)
	d.root.slots[0].width = cell.MaxPerRecord / 10
	assert.ErrorIs(t, d.Decode(bytes.Repeat([]byte{0x0a, 0}, 11), batch), cell.ErrTooMany)
	assert.ErrorIs(t, d.Decode(bytes.Repeat([]byte{0x1b}, 1000), batch), errGroups)
	assert.ErrorIs(t, d.Decode([]byte{0x12, 1, 0xff}, batch), errNotUTF8)
	assert.ErrorIs(t, d.Decode(protowire.AppendVarint([]byte{0x12}, 1<<63), batch), errTruncated)
	require.NoError(t, d.Decode(nil, batch))
	assert.Equal(t, `{"n":[],"s":""}`, lastRow(batch))
}

func TestEncode(t *testing.T) {
	for _, c := range []struct{ fields, columns, row, want, failure string }{
		{"int64 a = 1; uint32 b = 2; string c = 3;", "a: timestamp(ms), b: float64, c: decimal(4,2)", `{"a":5,"b":2,"c":1.5}`, `a: 5 b: 2 c: "1.50"`, ""},
		{"confluent.type.Decimal a = 1;", "a: decimal(5,2)", `{"a":-1.29}`, `a { value: "\xff\x7f" precision: 5 scale: 2 }`, ""},
		{"google.protobuf.BoolValue a = 1; E e = 2;", "", `{"a":false,"e":"9"}`, "a {} e: 9", ""},
		{"google.protobuf.Timestamp a = 1; int64 b = 2;", "a: timestamp, b: timestamp(us)", `{"a":"9999-12-31T23:59:59.999999Z","b":-62135596800000000}`,
			"a { seconds: 253402300799 nanos: 999999000 } b: -62135596800000000", ""},
		{"google.protobuf.Timestamp a = 1;", "", `{"a":"2026-12-23T04:26:40.123456789Z"}`, "a { seconds: 1798000000 nanos: 123456789 }", ""},
		{"int32 a = 1; int32 b = 2;", "a: date(days), b: bool", `{"a":2,"b":true}`, "a: 2 b: 1", ""},
		{variable, "a: decimal(3,1)", `{"a":1.5}`, `a { scale: 1 value: "\x0f" }`, ""},
		{"int32 a = 1;", "b: int32", "{}", "", "`select`"},
		{"int32 a = 1;", "a: list<int32>", "{}", "", "cannot write"},
		{"int32 a = 1;", "a: int64", `{"a":3000000000}`, "", "out of range"},
		{"uint64 a = 1;", "a: int64", `{"a":-1}`, "", "cannot read"},
		{"float a = 1;", "", `{"a":1e300}`, "", "out of range"},
		{"E a = 1;", "", `{"a":"C"}`, "", "not a value of E"},
		{"repeated int32 a = 1;", "", `{"a":[null]}`, "", "holds a null"},
		{"oneof o { int32 a = 1; bool b = 2; }", "", `{"a":0,"b":false}`, "", "shares a oneof"},
		{"required int32 a = 1;", "", "{}", "", "required"},
	} {
		s := withFields(c.fields)
		batch, out := batchOf(s, c.columns), []byte(nil)
		require.NoError(t, jsoncodec.NewDecoder(batch.Schema).Decode([]byte(c.row), batch))
		e, err := s.NewEncoder(batch.Schema)
		if err == nil {
			out, err = e.AppendRow(nil, batch.Columns, 0)
		}
		if c.failure != "" {
			assert.ErrorContains(t, err, c.failure)
		} else if assert.NoError(t, err) {
			assert.True(t, proto.Equal(must(unmarshal(s, wireOf(s, c.want))), must(unmarshal(s, out))), c.fields)
		}
	}
}

func TestDerive(t *testing.T) {
	batch := batchOf(nil, "n: int32, p: decimal(6,2), t: timestamp, d: date, s: struct<s: list<struct<u: uint64>>>, m: map<int64, bytes>, x: string")
	s := must(parse(codec.Document{Text: must(derive("shop.Order", batch.Schema))}))
	row := `{"n":0,"p":-1.50,"t":"2024-01-02T03:04:05Z","d":"1969-01-02","s":{"s":[{"u":null}]},"m":{"1":"` + strings.Repeat("AAAA", 99) + `"},"x":null}`
	require.NoError(t, jsoncodec.NewDecoder(batch.Schema).Decode([]byte(row), batch))
	require.NoError(t, must(s.NewDecoder(nil, batch.Schema)).Decode(must(must(s.NewEncoder(batch.Schema)).AppendRow(nil, batch.Columns, 0)), batch))
	assert.Equal(t, row, lastRow(batch))
	for columns, want := range map[string]string{"a-b: bool": "rename", "a_b: bool, aB: bool": "rename", "l: list<list<bool>>": "in a struct"} {
		_, err := derive("M", must(columnar.ParseSchema(columns)))
		assert.ErrorContains(t, err, want)
	}
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	s := withFields(everyKind + "google.protobuf.Timestamp t = 40; confluent.type.Decimal dec = 41;")
	batch := batchOf(s, "")
	d := must(s.NewDecoder(nil, batch.Schema))
	value := wireOf(s, `a: 1 e: B s: "x" l: [1, 2] m { key: "a" } m { key: "b" } k { key: 1 } k { key: 2 } ns { x: 1 } t { seconds: 1 } dec { value: "a" scale: 2 }`)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		batch.Truncate(0)
		must(0, d.Decode(value, batch))
	}))
}

func BenchmarkDecode(b *testing.B) {
	s := withFields("int64 id = 1; string user = 2; string country = 3; double price = 4; int32 quantity = 5; int64 time = 6;")
	batch := batchOf(s, "")
	run := func(d codec.Decoder, value []byte) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				if batch.Rows == 4096 {
					batch.Truncate(0)
				}
				must(0, d.Decode(value, batch))
			}
		}
	}
	b.Run("protobuf", run(must(s.NewDecoder(nil, batch.Schema)),
		wireOf(s, `id: 1234567 user: "user-48213" country: "DE" price: 19.99 quantity: 3 time: 1700000000000`)))
	b.Run("json", run(jsoncodec.NewDecoder(batch.Schema),
		[]byte(`{"id":1234567,"user":"user-48213","country":"DE","price":19.99,"quantity":3,"time":1700000000000}`)))
}
