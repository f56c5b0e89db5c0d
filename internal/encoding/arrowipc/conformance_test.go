//go:build shared

package arrowipc_test

import (
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
)

// These types follow the JSON of Apache Arrow's integration tests.
type goldenField struct {
	Name string
	Type struct {
		Name, Unit, Mode          string
		Precision                 any
		Scale, BitWidth, ListSize int
		IsSigned                  bool
		TypeIDs                   []int
	}
	Children   []goldenField
	Dictionary *struct{ ID int }
}

type goldenArray struct {
	Validity     []int
	Data         []any
	Offset, Size []json.Number
	TypeID       []int    `json:"TYPE_ID"`
	Buffers      []string `json:"VARIADIC_DATA_BUFFERS"`
	Children     []goldenArray
	Views        []struct {
		Size, Offset int
		Inlined      string
		Buffer       int `json:"BUFFER_INDEX"`
	}
}

type goldenBatch struct {
	Count   int
	Columns []goldenArray
}

type golden struct {
	Schema       struct{ Fields []goldenField }
	Batches      []goldenBatch
	Dictionaries []struct {
		ID   int
		Data goldenBatch
	}
	// refusal is what the column being worked out must be refused with, if anything.
	refusal string
}

func whole(value any) int { n, _ := strconv.Atoi(fmt.Sprint(value)); return n }

func (g *golden) typeOf(f goldenField) columnar.Type {
	var fields columnar.Schema
	for _, child := range f.Children {
		if fields.Index(child.Name) >= 0 {
			g.refusal = "appears twice"
		}
		fields = append(fields, columnar.Field{Name: child.Name, Type: g.typeOf(child)})
	}
	kind := columnar.String
	switch t := f.Type; {
	case t.Name == "interval":
		g.refusal = "type interval is not supported"
	case t.Name == "decimal" && whole(t.Precision) > columnar.MaxPrecision:
		g.refusal = fmt.Sprintf("type decimal256(%v,%d) is not supported", t.Precision, t.Scale)
	case t.Name == "decimal":
		return columnar.Type{Kind: columnar.Decimal, Precision: whole(t.Precision), Scale: t.Scale}
	case t.Name == "runendencoded":
		return fields[1].Type
	case t.Name == "map":
		return columnar.MapOf(fields[0].Type.Fields[0].Type, fields[0].Type.Fields[1].Type)
	case strings.Contains(t.Name, "list"):
		return columnar.ListOf(fields[0].Type)
	case fields != nil:
		return columnar.Type{Kind: columnar.Struct, Fields: fields}
	case strings.Contains(t.Name, "binary"):
		kind = columnar.Bytes
	case t.Name == "int" && !t.IsSigned && t.BitWidth == 64:
		kind = columnar.Uint64
	case t.BitWidth == 64, t.Name == "duration", t.Name == "int" && !t.IsSigned && t.BitWidth == 32:
		kind = columnar.Int64
	case t.BitWidth > 0:
		kind = columnar.Int32
	case t.Name != "null" && !strings.Contains(t.Name, "utf8"):
		kind = map[string]columnar.Kind{"bool": columnar.Bool, "floatingpoint": columnar.Float64, "date": columnar.Date, "timestamp": columnar.Timestamp}[t.Name]
	}
	return columnar.Type{Kind: kind}
}

func (g *golden) value(f goldenField, a goldenArray, row int) any {
	t := f.Type
	if a.Validity != nil && a.Validity[row] == 0 || t.Name == "null" {
		return nil
	}
	for _, d := range g.Dictionaries {
		if f.Dictionary != nil && f.Dictionary.ID == d.ID {
			f.Dictionary = nil
			return g.value(f, d.Data.Columns[0], whole(a.Data[row]))
		}
	}
	items := func(start, end int) any {
		values := []any{}
		for i := start; i < end; i++ {
			values = append(values, g.value(f.Children[0], a.Children[0], i))
		}
		return values
	}
	unhex := func(text string) string { b, _ := hex.DecodeString(text); return string(b) }
	switch t.Name {
	case "list", "largelist", "map":
		return items(whole(a.Offset[row]), whole(a.Offset[row+1]))
	case "listview", "largelistview":
		return items(whole(a.Offset[row]), whole(a.Offset[row])+whole(a.Size[row]))
	case "fixedsizelist":
		return items(row*t.ListSize, (row+1)*t.ListSize)
	case "struct", "union":
		values, at := make([]any, len(f.Children)), row
		if t.Mode == "DENSE" {
			at = whole(a.Offset[row])
		}
		for i, child := range f.Children {
			if t.Name == "struct" || t.TypeIDs[i] == a.TypeID[row] {
				values[i] = g.value(child, a.Children[i], at)
			}
		}
		return values
	case "runendencoded":
		return g.value(f.Children[1], a.Children[1], slices.IndexFunc(a.Children[0].Data, func(end any) bool { return whole(end) > row }))
	case "utf8view", "binaryview":
		view := a.Views[row]
		if view.Size > 12 {
			return unhex(a.Buffers[view.Buffer])[view.Offset:][:view.Size]
		} else if t.Name == "binaryview" {
			return unhex(view.Inlined)
		}
		return view.Inlined
	}
	text := fmt.Sprint(a.Data[row])
	number, _ := new(big.Int).SetString(text, 10)
	switch {
	case strings.Contains(t.Name, "binary"):
		return unhex(text)
	case t.Name == "bool":
		return map[string]string{"true": "1", "false": "0"}[text]
	case t.Name == "floatingpoint":
		value, _ := strconv.ParseFloat(text, map[any]int{"SINGLE": 32, "DOUBLE": 64}[t.Precision])
		return value
	case t.Name == "decimal" && len(strings.TrimPrefix(text, "-")) > whole(t.Precision):
		g.refusal = "more digits than its type"
	case t.Name == "date" && t.Unit == "MILLISECOND":
		if whole(text)%86_400_000 != 0 {
			g.refusal = "not a whole day"
		}
		return fmt.Sprint(whole(text) / 86_400_000)
	case t.Name == "timestamp":
		nanos := map[string]int64{"SECOND": 1e9, "MILLISECOND": 1e6, "MICROSECOND": 1e3, "NANOSECOND": 1}[t.Unit]
		return number.Mul(number, big.NewInt(nanos)).String()
	}
	return text
}

func valueOf(c *columnar.Column, row int) any {
	if c.IsNull(row) {
		return nil
	}
	values := []any{}
	switch c.Type.Kind {
	case columnar.Float64:
		return c.Floats[row]
	case columnar.Decimal:
		return c.Decimals[row].BigInt().String()
	case columnar.String, columnar.Bytes:
		return string(c.Bytes(row))
	case columnar.Uint64:
		return fmt.Sprint(uint64(c.Ints[row]))
	case columnar.Timestamp:
		nanos := new(big.Int).Mul(big.NewInt(c.Time(row).Unix()), big.NewInt(1e9))
		return nanos.Add(nanos, big.NewInt(int64(c.Time(row).Nanosecond()))).String()
	case columnar.List:
		for i := c.Offsets[row]; i < c.Offsets[row+1]; i++ {
			values = append(values, valueOf(c.Children[0], int(i)))
		}
	case columnar.Struct:
		for _, child := range c.Children {
			values = append(values, valueOf(child, row))
		}
	default:
		return fmt.Sprint(c.Ints[row])
	}
	return values
}

func TestConformance(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(os.Getenv("VARVE_SHARED"), "conformance", "arrow", "*", "*.stream"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			stream, err := os.ReadFile(path)
			require.NoError(t, err)
			file, err := os.Open(strings.TrimSuffix(path, "stream") + "json.gz")
			require.NoError(t, err)
			defer func() { require.NoError(t, file.Close()) }()
			unzipped, err := gzip.NewReader(file)
			require.NoError(t, err)
			var g golden
			text := json.NewDecoder(unzipped)
			text.UseNumber()
			require.NoError(t, text.Decode(&g))
			g.compare(t, stream)
		})
	}
}

func (g *golden) compare(t *testing.T, stream []byte) {
	var all columnar.Schema
	supported := true
	for i, f := range g.Schema.Fields {
		g.refusal = ""
		all = append(all, columnar.Field{Name: f.Name, Type: g.typeOf(f)})
		for j, other := range g.Schema.Fields {
			if j != i && other.Name == f.Name {
				g.refusal = "appears twice"
			}
		}
		var want, got []any
		if g.refusal != "" {
			supported = false
		} else {
			for _, batch := range g.Batches {
				for row := range batch.Count {
					want = append(want, g.value(f, batch.Columns[i], row))
				}
			}
		}
		batch, err := arrowipc.NewDecoder(all[i:]).Decode(stream)
		if g.refusal != "" {
			require.ErrorContains(t, err, g.refusal, f.Name)
			require.ErrorContains(t, err, `column "`+f.Name)
			t.Logf("refused %s: %s", f.Name, g.refusal)
			continue
		}
		require.NoError(t, err, f.Name)
		requireSound(t, batch, true)
		for row := range batch.Rows {
			got = append(got, valueOf(batch.Columns[0], row))
		}
		require.Equal(t, want, got, f.Name)
		t.Logf("matched %s", f.Name)
	}
	columns, err := arrowipc.Columns(stream)
	require.Equal(t, supported, err == nil, err)
	require.True(t, !supported || all.Equal(columns), "%s", columns)
}
