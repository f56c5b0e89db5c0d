package arrowipc_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
)

func seeds(t testing.TB) map[string][]byte {
	batch, text, small := batchOf(t, everyType, full, `{}`, full), arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int16
	of := func(dataType arrow.DataType, values string) []byte {
		return streamOfArray(t, arrayOf(t, dataType, values))
	}
	branches := []arrow.Field{{Name: "a", Type: small, Nullable: true}, {Name: "b", Type: text, Nullable: true}}
	few := batchOf(t, "s: string, l: int64", slices.Repeat([]string{full}, 20)...)
	return map[string][]byte{
		"plain":      streamOf(t, batch),
		"batches":    write(t, []arrow.Record{batch.Record(), batch.Record()}),
		"lz4":        streamOf(t, few, ipc.WithLZ4()),
		"zstd":       streamOf(t, few, ipc.WithZstd()),
		"dictionary": of(&arrow.DictionaryType{IndexType: small, ValueType: text}, `["a",null,"é","a"]`),
		"view":       of(arrow.BinaryTypes.StringView, `["a",null,"longer than twelve bytes"]`),
		"large":      of(arrow.LargeListOf(arrow.BinaryTypes.LargeString), `[["a"],null,[]]`),
		"fixed":      of(arrow.FixedSizeListOf(2, arrow.FixedWidthTypes.Float16), `[[1,2],null]`),
		"list view":  of(arrow.ListViewOf(&arrow.Decimal256Type{Precision: 9, Scale: 1}), `[["1.5"],null,[]]`),
		"runs":       of(arrow.RunEndEncodedOf(small, text), `["a","a",null,"b"]`),
		"dense":      of(arrow.DenseUnionOf(branches, []arrow.UnionTypeCode{3, 5}), `[[3,1],[5,"x"]]`),
		"sparse":     of(arrow.SparseUnionOf(branches, []arrow.UnionTypeCode{3, 5}), `[[3,1],[5,"x"]]`),
		"null":       streamOfArray(t, array.NewNull(3)),
	}
}

func FuzzDecode(f *testing.F) {
	for _, stream := range seeds(f) {
		f.Add(stream)
	}
	f.Fuzz(newProbe(f))
}

func TestEveryTruncationIsRefused(t *testing.T) {
	decoder := decoderOf(t, everyType)
	for name, stream := range seeds(t) {
		_, err := arrowipc.Read(stream)
		require.NoError(t, err, name)
		for size := range stream {
			_, err := decoder.Decode(stream[:size])
			require.Error(t, err, "%s at %d", name, size)
			require.NotErrorIs(t, err, arrowipc.ErrInternal)
		}
	}
}

func TestEveryDamagedByteIsSurvived(t *testing.T) {
	probe := newProbe(t)
	for name, stream := range seeds(t) {
		if name == "batches" || name == "null" { // One adds nothing, and the other becomes millions of sound rows.
			continue
		}
		for i := range stream {
			for _, flip := range []byte{1, 0x80} {
				stream[i] ^= flip
				probe(t, stream)
				stream[i] ^= flip
			}
		}
	}
}

// newProbe returns a check of every entry point. Its decoders are reused, to show what one value leaves for the next.
func newProbe(t testing.TB) func(*testing.T, []byte) {
	decoders := []*arrowipc.Decoder{decoderOf(t, everyType), decoderOf(t, "v: string, s: timestamp, l: timestamp(s), m: int32")}
	return func(t *testing.T, value []byte) {
		before := bytes.Clone(value)
		sound := func(batch *columnar.Batch, err error, strict bool) bool {
			if errors.Is(err, arrowipc.ErrInternal) {
				t.Fatal(err)
			} else if batch != nil {
				requireSound(t, batch, strict)
			}
			return err == nil
		}
		for _, decoder := range decoders {
			batch, err := decoder.Decode(value)
			sound(batch, err, true)
		}
		stored, err := arrowipc.Read(value)
		sound(stored, err, false)
		if columns, err := arrowipc.Columns(value); sound(nil, err, true) {
			batch, err := arrowipc.NewDecoder(columns).Decode(value)
			if sound(batch, err, true) && stored != nil && stored.Rows < 1000 {
				require.Equal(t, rowsOf(stored), rowsOf(batch))
			}
		}
		require.True(t, bytes.Equal(before, value), "the value was written to")
	}
}

// requireSound checks the invariants of columns. Strict adds those that Read leaves out.
func requireSound(t testing.TB, batch *columnar.Batch, strict bool) {
	for i, c := range batch.Columns {
		if fault := faultOf(c, batch.Rows, strict); fault != "" {
			t.Fatalf("column %q has %s", batch.Schema[i].Name, fault)
		}
	}
}

func faultOf(c *columnar.Column, rows int, strict bool) string {
	kind, below := c.Type.Kind, rows
	if c.Len() != rows || len(c.Nulls) > rows {
		return "the wrong length"
	}
	if c.Offsets != nil {
		if below = int(c.Offsets[rows]); c.Offsets[0] != 0 || !slices.IsSorted(c.Offsets) || kind != columnar.List && below != len(c.Data) {
			return "bad offsets"
		}
	}
	for row := range rows {
		switch {
		case c.IsNull(row) && !isBlank(c, row):
			return "junk in a null"
		case kind == columnar.Bool && c.Ints[row]>>1 != 0,
			(kind == columnar.Int32 || kind == columnar.Date) && c.Ints[row] != int64(int32(c.Ints[row])),
			strict && kind == columnar.String && !utf8.Valid(c.Bytes(row)),
			strict && kind == columnar.Decimal && !c.Decimals[row].FitsInPrecision(int32(c.Type.Precision)):
			return "a value outside its type"
		}
	}
	if c.Type.IsMap() && slices.Contains(c.Children[0].Children[0].Nulls, true) {
		return "a null key"
	}
	for _, child := range c.Children {
		if fault := faultOf(child, below, strict); fault != "" {
			return fault
		}
	}
	return ""
}

func isBlank(c *columnar.Column, row int) bool {
	switch c.Type.Kind {
	case columnar.Float64:
		return c.Floats[row] == 0
	case columnar.Decimal:
		return c.Decimals[row] == decimal128.Num{}
	case columnar.String, columnar.Bytes, columnar.List:
		return c.Offsets[row] == c.Offsets[row+1]
	case columnar.Struct:
		return !slices.ContainsFunc(c.Children, func(child *columnar.Column) bool { return !child.IsNull(row) })
	}
	return c.Ints[row] == 0
}
