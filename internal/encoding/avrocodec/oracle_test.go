package avrocodec

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"

	"github.com/varve-stream/varve/columnar"
)

// libraryValue returns a row as the library decodes a value of type n.
func libraryValue(n *node, c *columnar.Column, row int) any {
	if c.IsNull(row) {
		return nil
	}
	switch n.kind {
	case kindUnion:
		for i, name := range n.branchNames() {
			if name != "" && n.choices() == 1 {
				return libraryValue(n.branches[i], c, row)
			}
			if at := c.Type.Fields.Index(name); at >= 0 && !c.Children[at].IsNull(row) {
				return libraryValue(n.branches[i], c.Children[at], row)
			}
		}
	case kindRecord:
		members := map[string]any{}
		for i, f := range n.fields {
			members[f.name] = libraryValue(f.typ, c.Children[i], row)
		}
		return members
	case kindArray:
		items := []any{}
		for i := c.Offsets[row]; i < c.Offsets[row+1]; i++ {
			items = append(items, libraryValue(n.item, c.Children[0], int(i)))
		}
		return items
	case kindMap:
		members, entry := map[string]any{}, c.Children[0].Children
		for i := int(c.Offsets[row]); i < int(c.Offsets[row+1]); i++ {
			members[string(entry[0].Bytes(i))] = libraryValue(n.item, entry[1], i)
		}
		return members
	}
	switch {
	case n.meaning == meansDecimal:
		return new(big.Rat).SetFrac(c.Decimals[row].BigInt(), big.NewInt(int64(math.Pow10(n.scale))))
	case n.meaning == meansTimestamp:
		return c.Time(row)
	case n.meaning == meansDate:
		return time.Unix(c.Ints[row]*86400, 0).UTC()
	case n.meaning == meansTimeOfDay:
		return time.Duration(c.Ints[row]) * n.unit
	case n.meaning == meansUUID:
		var id []byte
		_, _ = fmt.Sscanf(strings.ReplaceAll(string(c.Bytes(row)), "-", ""), "%x", &id)
		return [16]byte(id)
	case n.kind == kindBoolean:
		return c.Ints[row] == 1
	case n.kind == kindFloat:
		return float32(c.Floats[row])
	case n.kind == kindDouble:
		return c.Floats[row]
	case n.kind == kindInt, n.kind == kindLong:
		return c.Ints[row]
	case n.kind == kindString, n.kind == kindEnum:
		return string(c.Bytes(row))
	}
	return c.Bytes(row)
}

// requireAgreement compares printed values, in which NaN equals itself.
func requireAgreement(t *testing.T, want any, s *schema, batch *columnar.Batch) {
	require.Equal(t, fmt.Sprint(want), fmt.Sprint(libraryValue(s.row(), &columnar.Column{Children: batch.Columns}, batch.Rows-1)))
}

// sample is a random type, with its name as a union's branch and a source of its values.
type sample struct {
	text, tag string
	value     func() any
}

func randomType(r *rand.Rand, depth int, mayBeUnion bool) sample {
	name := fmt.Sprint("T", r.Uint64())
	whole := func() int64 { return int64(r.Uint64()) >> r.IntN(64) }
	blob := func(size int) []byte { return fmt.Appendf(nil, "%016x", r.Uint64())[:size] }
	primitive := func(tag string, value func() any) sample { return sample{"'" + tag + "'", tag, value} }
	logical := func(tag, logical string, value func() any) sample {
		return sample{fmt.Sprintf("{'type':'%s','logicalType':'%s'}", tag, logical), tag, value}
	}
	named := func(attributes string, value func() any) sample {
		return sample{fmt.Sprintf("{'name':'%s',%s}", name, attributes), name, value}
	}
	decimal := func() any {
		return new(big.Rat).Mul(big.NewRat(whole(), 1000), big.NewRat(whole()>>8, 1))
	}
	if depth == 0 || r.IntN(3) == 0 {
		scalars := []sample{
			primitive("null", func() any { return nil }),
			primitive("boolean", func() any { return r.IntN(2) == 0 }),
			primitive("int", func() any { return int32(whole()) }),
			primitive("long", func() any { return whole() }),
			primitive("float", func() any { return float32(r.NormFloat64()) }),
			primitive("double", func() any { return math.Float64frombits(r.Uint64()) }),
			primitive("string", func() any { return strings.Repeat("é", r.IntN(70)) }),
			primitive("bytes", func() any { return blob(r.IntN(9)) }),
			logical("int", "date", func() any { return int32(whole()) }),
			logical("int", "time-millis", func() any { return r.Int32N(86_400_000) }),
			logical("long", "time-micros", func() any { return r.Int64N(86_400_000_000) }),
			logical("long", "timestamp-millis", func() any { return whole() >> 21 }),
			logical("long", "local-timestamp-micros", func() any { return whole() >> 11 }),
			logical("long", "timestamp-nanos", func() any { return whole() >> 1 }),
			{"{'type':'bytes','logicalType':'decimal','precision':38,'scale':3}", "bytes", decimal},
			named("'type':'fixed','size':20,'logicalType':'decimal','precision':38,'scale':3", decimal),
			named("'type':'fixed','size':16,'logicalType':'uuid'", func() any { return [16]byte(blob(16)) }),
			named("'type':'fixed','size':3", func() any { return blob(3) }),
			named("'type':'enum','symbols':['A','B']", func() any { return string(rune('A' + r.IntN(2))) }),
		}
		return scalars[r.IntN(len(scalars))]
	}
	choice := r.IntN(5)
	if choice > 2 && mayBeUnion {
		var branches []sample
		var texts []string
		seen := map[string]bool{}
		for range 1 + r.IntN(4) {
			b := randomType(r, depth-1, false)
			if r.IntN(4) == 0 {
				b = primitive("null", func() any { return nil })
			}
			if !seen[b.tag] {
				seen[b.tag], branches, texts = true, append(branches, b), append(texts, b.text)
			}
		}
		return sample{text: "[" + strings.Join(texts, ",") + "]", value: func() any {
			if b := branches[r.IntN(len(branches))]; b.tag != "null" {
				return map[string]any{b.tag: b.value()}
			}
			return nil
		}}
	}
	a, b := randomType(r, depth-1, true), randomType(r, depth-1, true)
	switch choice {
	case 0:
		return sample{"{'type':'array','items':" + a.text + "}", "array", func() any { return []any{a.value(), a.value()}[:r.IntN(3)] }}
	case 1:
		return sample{"{'type':'map','values':" + a.text + "}", "map", func() any { return map[string]any{"": a.value(), "k": a.value()} }}
	}
	return named(fmt.Sprintf("'type':'record','fields':[{'name':'a','type':%s},{'name':'b','type':%s}]", a.text, b.text),
		func() any { return map[string]any{"a": a.value(), "b": b.value()} })
}

func TestRandomRecordsAgreeWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		skipped, kept := randomType(r, 4, true), randomType(r, 1, true)
		text := record("skipped "+skipped.text, "kept "+kept.text)
		library, s := avro.MustParse(text), mustParse(t, text)
		columns := columnsOf(t, s, "")
		all, last := columnar.NewBatch(columns), columnar.NewBatch(columns[1:])
		readAll, err := s.NewDecoder(s, columns)
		require.NoError(t, err, text)
		readLast, err := s.NewDecoder(nil, columns[1:])
		require.NoError(t, err)
		e, err := s.NewEncoder(columns)
		require.NoError(t, err, text)
		for row := range 8 {
			data, err := library.Encode(map[string]any{"skipped": skipped.value(), "kept": kept.value()})
			require.NoError(t, err, text)
			if len(data) > 0 {
				require.Error(t, readAll.Decode(data[:r.IntN(len(data))], all))
			}
			require.NoError(t, readAll.Decode(data, all), text)
			require.NoError(t, readLast.Decode(data, last), text)
			var want any
			_, err = library.Decode(data, &want)
			require.NoError(t, err)
			requireAgreement(t, want, s, all)
			require.Equal(t, fmt.Sprint(want.(map[string]any)["kept"]), fmt.Sprint(libraryValue(s.root.fields[1].typ, last.Columns[0], row)))
			again, err := e.AppendRow(nil, all.Columns, row)
			require.NoError(t, err, text)
			require.Equal(t, string(data), string(again), text)
		}
		requireRows(t, all.Columns, 8)
	}
}

func FuzzDecode(f *testing.F) {
	written := record("old 'int'", "gone "+chain, "at "+millis, "price "+money, "suit "+suit, "any ['null','int','string',"+point+"]",
		"tags {'type':'map','values':"+ints+"}", "skipped {'type':'map','values':['double',"+pair+"]}", "ok 'boolean'", "text 'string'")
	wanted := record("text 'bytes'", "new 'double','aliases':['old']", "ok ['null','boolean']", "at "+millis, "price "+money,
		"suit {'type':'enum','name':'E','symbols':['B','Z'],'default':'Z'}", "any ["+point+",'long','string','null']",
		"tags {'type':'map','values':{'type':'array','items':'long'}}", "added "+ints+",'default':[1]")
	library, err := avro.Resolve(avro.MustParse(written), avro.MustParse(wanted))
	require.NoError(f, err)
	reader := mustParse(f, wanted)
	columns := columnsOf(f, reader, "")
	d, err := mustParse(f, written).NewDecoder(reader, columns)
	require.NoError(f, err)
	valid := wire(1, 1, 0, 1000, "\x01", 0, 3, 1, 2, 1, "k", -2, 2, 5, 6, 0, 0, 1, "k", 1, []byte("ab"), 0, []byte{1}, "text")
	f.Add(valid)
	f.Add(wire(-1, 0, -1, "\xff", 1, 2, "s", 0, 0, 0, ""))
	f.Fuzz(func(t *testing.T, data []byte) {
		batch := columnar.NewBatch(columns)
		require.NoError(t, d.Decode(valid, batch))
		before := rowText(batch, 0)
		err := d.Decode(data, batch)
		requireRows(t, batch.Columns, batch.Rows)
		require.Equal(t, before, rowText(batch, 0))
		require.Equal(t, err == nil, batch.Rows == 2)
		if err != nil {
			return
		}
		var want any
		if rest, err := library.Decode(data, &want); err == nil && len(rest) == 0 {
			requireAgreement(t, want, reader, batch)
		}
	})
}
