package protobuf

import (
	"encoding/base64"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/varve-stream/varve/columnar"
)

const everyKind = `message N { sint32 x = 1; repeated string y = 2; map<bool, E> z = 3; }
	int32 a = 1; uint32 b = 2; sint64 c = 3; uint64 d = 4; E e = 5; fixed32 f = 6; sfixed32 g = 7; fixed64 h = 8; float i = 9;
	optional double j = 10; string s = 11; bytes by = 12; repeated int64 l = 13; repeated sfixed64 r = 14 [packed = false];
	map<string, N> m = 15; map<int32, string> k = 16; N n = 17; repeated N ns = 18; oneof o { N on = 19; bool ob = 20; string os = 300; }`

// unmarshal is the oracle. It panics on a map's key that comes again with another wire type.
func unmarshal(s *schema, value []byte) (m *dynamicpb.Message, err error) {
	defer func() {
		if recover() != nil {
			err = errTag
		}
	}()
	m = dynamicpb.NewMessage(s.message)
	return m, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(value, m)
}

// expected returns the given columns of a message, with every scalar as text.
func expected(m protoreflect.Message, columns columnar.Schema) map[string]any {
	row := map[string]any{}
	for _, c := range columns {
		field := m.Descriptor().Fields().ByName(protoreflect.Name(c.Name))
		switch value := m.Get(field); {
		case field.IsMap():
			entries := map[string]any{}
			for key, value := range value.Map().Range {
				entries[key.String()] = expectedValue(field.MapValue(), value, c.Type.Fields[0].Type.Fields[1].Type)
			}
			row[c.Name] = entries
		case field.IsList():
			items := []any{}
			for i := range value.List().Len() {
				items = append(items, expectedValue(field, value.List().Get(i), c.Type.Fields[0].Type))
			}
			row[c.Name] = items
		case field.HasPresence() && !m.Has(field):
			row[c.Name] = nil
		default:
			row[c.Name] = expectedValue(field, value, c.Type)
		}
	}
	return row
}

func expectedValue(field protoreflect.FieldDescriptor, value protoreflect.Value, t columnar.Type) any {
	switch {
	case t.Kind == columnar.Struct:
		return expected(value.Message(), t.Fields)
	case t.Kind == columnar.Float64:
		return strconv.FormatFloat(value.Float(), 'g', -1, 64)
	case t.Kind == columnar.Bytes:
		return base64.StdEncoding.EncodeToString(value.Bytes())
	case field.Enum() != nil && field.Enum().Values().ByNumber(value.Enum()) != nil:
		return string(field.Enum().Values().ByNumber(value.Enum()).Name())
	}
	return value.String()
}

func actual(c *columnar.Column, row int) any {
	switch kind := c.Type.Kind; {
	case c.IsNull(row):
		return nil
	case kind == columnar.Struct:
		fields := map[string]any{}
		for i, f := range c.Type.Fields {
			fields[f.Name] = actual(c.Children[i], row)
		}
		return fields
	case kind == columnar.List:
		items, entries := []any{}, map[string]any{}
		for i := c.Offsets[row]; i < c.Offsets[row+1]; i++ {
			items = append(items, actual(c.Children[0], int(i)))
		}
		for i := 0; c.Type.IsMap() && i < len(items); i++ {
			entries[items[i].(map[string]any)["key"].(string)] = items[i].(map[string]any)["value"]
		}
		if c.Type.IsMap() && len(entries) == len(items) {
			return entries
		}
		return items
	case kind == columnar.Float64:
		return strconv.FormatFloat(c.Floats[row], 'g', -1, 64)
	case kind == columnar.Bytes:
		return base64.StdEncoding.EncodeToString(c.Bytes(row))
	case kind == columnar.String:
		return string(c.Bytes(row))
	case kind == columnar.Bool:
		return strconv.FormatBool(c.Ints[row] != 0)
	case kind == columnar.Uint64:
		return strconv.FormatUint(uint64(c.Ints[row]), 10)
	}
	return strconv.FormatInt(c.Ints[row], 10)
}

// newChecker compares decoding, and encoding again, with the oracle. It reports whether the value was valid.
func newChecker(s *schema, columns columnar.Schema) func(*testing.T, []byte) bool {
	d, e, batch := must(s.NewDecoder(nil, columns)), must(s.NewEncoder(columns)), columnar.NewBatch(columns)
	whole := &columnar.Column{Type: columnar.Type{Kind: columnar.Struct, Fields: columns}, Children: batch.Columns}
	return func(t *testing.T, value []byte) bool {
		batch.Truncate(batch.Rows % 8)
		err := d.Decode(value, batch)
		for _, c := range batch.Columns {
			require.Equal(t, batch.Rows, c.Len())
		}
		m, oracleErr := unmarshal(s, value)
		if oracleErr != nil { // It also checks values that are displaced or unwanted.
			return false
		}
		require.NoError(t, err, "%x", value)
		require.Equal(t, expected(m, columns), actual(whole, batch.Rows-1), "%x", value)
		require.Equal(t, expected(m, columns), expected(must(unmarshal(s, must(e.AppendRow(nil, batch.Columns, batch.Rows-1)))), columns))
		return true
	}
}

// randomWire repeats and interleaves fields, packs some, and mixes in unknown groups.
func randomWire(r *rand.Rand, message protoreflect.MessageDescriptor) (out []byte) {
	for range r.IntN(3 * message.Fields().Len()) {
		field := message.Fields().Get(r.IntN(message.Fields().Len()))
		bits, wire := []uint64{0, 1, 2, math.MaxUint64, r.Uint64()}[r.IntN(5)], kinds[field.Kind()].wire
		value := protowire.AppendString(nil, strings.Repeat("é", r.IntN(3)))
		switch {
		case field.Message() != nil:
			value = protowire.AppendBytes(nil, randomWire(r, field.Message()))
		case wire == protowire.VarintType:
			value = protowire.AppendVarint(nil, bits)
		case wire == protowire.Fixed32Type:
			value = protowire.AppendFixed32(nil, uint32(bits))
		case wire == protowire.Fixed64Type:
			value = protowire.AppendFixed64(nil, bits)
		}
		if field.IsList() && wire != protowire.BytesType && r.IntN(2) == 0 {
			wire, value = protowire.BytesType, protowire.AppendBytes(nil, append(value, value...))
		}
		if out = append(protowire.AppendTag(out, field.Number(), wire), value...); r.IntN(20) == 0 {
			out = protowire.AppendGroup(protowire.AppendTag(out, 99, protowire.StartGroupType), 99, []byte{8, 1})
		}
	}
	return out
}

func TestAgainstOracle(t *testing.T) {
	s, r := withFields(everyKind), rand.New(rand.NewPCG(1, 2))
	for range 30 {
		columns := must(s.Columns())
		r.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
		check := newChecker(s, columns[r.IntN(len(columns)):])
		for range 40 {
			value := append(randomWire(r, s.message), 8, 1)
			require.True(t, check(t, value))
			check(t, value[:r.IntN(len(value))])
			value[r.IntN(len(value))] = byte(r.Uint32())
			check(t, value)
		}
	}
}

func FuzzDecode(f *testing.F) {
	s, r := withFields(everyKind), rand.New(rand.NewPCG(3, 4))
	for range 8 {
		f.Add(randomWire(r, s.message))
	}
	check := newChecker(s, must(s.Columns()))
	f.Fuzz(func(t *testing.T, value []byte) { check(t, value) })
}
