package avrocodec

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// Schemas and JSON in these tests have ' for ".
const (
	millis  = `{'type':'long','logicalType':'timestamp-millis'}`
	micros  = `{'type':'long','logicalType':'timestamp-micros'}`
	date    = `{'type':'int','logicalType':'date'}`
	money   = `{'type':'bytes','logicalType':'decimal','precision':4,'scale':2}`
	uuid    = `{'type':'fixed','name':'U','size':16,'logicalType':'uuid'}`
	pair    = `{'type':'fixed','name':'F','size':2}`
	suit    = `{'type':'enum','name':'E','symbols':['A','B']}`
	ints    = `{'type':'array','items':'int'}`
	nulls   = `{'type':'array','items':'null'}`
	point   = `{'type':'record','name':'P','fields':[{'name':'x','type':'int'},{'name':'y','type':'int'}]}`
	chain   = `{'type':'record','name':'L','fields':[{'name':'next','type':['null','L']}]}`
	nothing = `{'type':'record','name':'N','fields':[]}`
)

func quoted(text string) string { return strings.ReplaceAll(text, "'", `"`) }

// record takes fields as "name type", and then perhaps other attributes.
func record(fields ...string) string {
	for i, f := range fields {
		name, rest, _ := strings.Cut(f, " ")
		fields[i] = fmt.Sprintf(`{'name':'%s','type':%s}`, name, rest)
	}
	return quoted(`{'type':'record','name':'R','fields':[` + strings.Join(fields, ",") + `]}`)
}

func mustParse(t testing.TB, text string) *schema {
	s, err := parseSchema(codec.Document{Text: quoted(text)})
	require.NoError(t, err)
	return s
}

// columnsOf returns the declared columns, or else those of s.
func columnsOf(t testing.TB, s codec.Schema, declared string) columnar.Schema {
	columns, err := s.Columns()
	if declared != "" {
		columns, err = columnar.ParseSchema(declared)
	}
	require.NoError(t, err)
	return columns
}

// wire encodes numbers as varints and strings with their lengths, and copies bytes.
func wire(parts ...any) (out []byte) {
	for _, part := range parts {
		switch v := part.(type) {
		case int:
			out = binary.AppendVarint(out, int64(v))
		case string:
			out = appendSized(out, []byte(v))
		case []byte:
			out = append(out, v...)
		}
	}
	return out
}

func rowText(b *columnar.Batch, row int) string {
	return string(jsoncodec.NewEncoder(b.Schema).AppendRow(nil, b.Columns, row))
}

func requireRows(t testing.TB, columns []*columnar.Column, rows int) {
	for _, c := range columns {
		require.Equal(t, rows, c.Len())
		require.LessOrEqual(t, len(c.Nulls), rows)
		switch c.Type.Kind {
		case columnar.List:
			requireRows(t, c.Children, int(c.Offsets[rows]))
		case columnar.String, columnar.Bytes:
			require.Len(t, c.Data, int(c.Offsets[rows]))
		default:
			requireRows(t, c.Children, rows)
		}
	}
}

// doubling is a record with 2^levels leaves.
func doubling(levels int, leaf string) string {
	text := `{'type':'record','name':'D0','fields':[{'name':'x','type':` + leaf + `}]}`
	for i := 1; i <= levels; i++ {
		text = fmt.Sprintf(`{'type':'record','name':'D%d','fields':[{'name':'l','type':%s},{'name':'r','type':'D%d'}]}`, i, text, i-1)
	}
	return text
}

func TestColumns(t *testing.T) {
	for text, want := range map[string]string{
		record("a 'boolean'", "b 'int'", "c 'long'", "d 'float'", "e 'null'"):             "a: bool, b: int32, c: int64, d: float64, e: string",
		record("a "+millis, "b "+date, "c "+money, "d "+uuid, "e "+pair):                  "a: timestamp, b: date, c: decimal(4,2), d: string, e: bytes",
		record("a ['int']", "b ["+suit+",'null']", "c "+ints):                             "a: int32, b: string, c: list<int32>",
		record("a ['null','int'," + point + "]"):                                          "a: struct<int: int32, P: struct<x: int32, y: int32>>",
		`{'type':'map','values':'bytes'}`:                                                 "value: map<string, bytes>",
		`[{'type':'fixed','name':'a.F','size':1},{'type':'fixed','name':'b.F','size':1}]`: "value: struct<a_F: bytes, b_F: bytes>",
	} {
		require.Equal(t, want, columnsOf(t, mustParse(t, text), "").String())
	}
	for text, want := range map[string]string{
		chain: "recursive", nothing: "no fields", doubling(28, "'int'"): "past 50000 columns",
		strings.Replace(wide, "2", "39", 1):                                                "scale outside 0 to 38",
		strings.Repeat(`{'type':'array','items':`, 40) + `'int'` + strings.Repeat("}", 40): "32 deep",
	} {
		_, err := mustParse(t, record("bad "+text)).Columns()
		require.ErrorContains(t, err, `field "bad`)
		require.ErrorContains(t, err, want+": declare `columns` without it")
	}
}

func TestReferences(t *testing.T) {
	inner := codec.Reference{Name: "n.P", Text: quoted(strings.Replace(point, "'P'", "'n.P'", 1))}
	outer := codec.Reference{Name: "n.O", Text: quoted(`{'type':'record','name':'O','namespace':'n','fields':[{'name':'p','type':'P'}]}`)}
	for text, want := range map[string]string{
		record("o 'n.O'", "p 'n.P'"): "o: struct<p: struct<x: int32, y: int32>>, p: struct<x: int32, y: int32>",
		`"n.P"`:                      "x: int32, y: int32",
		`["null","n.P"]`:             "key: struct<x: int32, y: int32>",
	} {
		s, err := Language.Parse(codec.Document{Text: text, References: []codec.Reference{inner, outer, inner}, Column: "key"})
		require.NoError(t, err)
		require.Equal(t, want, columnsOf(t, s, "").String())
	}
	_, err := Language.Parse(codec.Document{Text: record("o 'n.O'")})
	require.ErrorContains(t, err, "n.O")
}

func TestDecode(t *testing.T) {
	a := func(typ string) string { return record("a " + typ) }
	long := strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		writer, reader, columns string
		data                    []byte
		want, refusal, failure  string
	}{
		"subset":          {writer: record("a "+ints, "b "+point, "c 'string'"), columns: "c: string, z: bool, b: struct<y: int64>", data: wire(1, 9, 0, 1, 2, "s"), want: `{'c':'s','z':null,'b':{'y':2}}`},
		"skips recursion": {writer: record("a "+chain, "n "+nothing, "d "+doubling(28, "'null'"), "b 'int'"), columns: "b: int32", data: wire(1, 1, 0, 7), want: `{'b':7}`},
		"reorder, alias":  {writer: record("a 'int'", "b 'string'"), reader: record("b 'bytes'", "c 'double','aliases':['a']"), data: wire(3, "s"), want: `{'b':'cw==','c':3}`},
		"name over alias": {writer: record("a 'int'", "b 'int'"), reader: record("b 'int','aliases':['a']"), data: wire(3, 4), want: `{'b':4}`},
		"type alias":      {writer: a(suit), reader: a(`{'type':'enum','name':'G','aliases':['E'],'symbols':['Z','B']}`), data: wire(1), want: `{'a':'B'}`},
		"enum default":    {writer: a(suit), reader: a(`{'type':'enum','name':'E','symbols':['Z'],'default':'Z'}`), data: wire(1), want: `{'a':'Z'}`},
		"defaults": {writer: record(), reader: record("a "+point+",'default':{'x':1,'y':2}", "b "+ints+",'default':[4]", "c "+millis+",'default':1000", "d "+money+`,'default':'\u00ff'`, "e ['null','int'],'default':null", "f "+suit+",'default':'B'", "g {'type':'map','values':'float'},'default':{'k':1.5}", "h ['boolean','int'],'default':true"),
			want: `{'a':{'x':1,'y':2},'b':[4],'c':'1970-01-01T00:00:01Z','d':-0.01,'e':null,'f':'B','g':{'k':1.5},'h':{'boolean':true,'int':null}}`},
		"odd defaults":     {writer: record(), reader: record("a 'long','default':9007199254740993", "b "+pair+",'default':'ab'", "c ['int','double'],'default':1e20"), want: `{'a':9007199254740993,'b':'YWI=','c':{'int':null,'double':100000000000000000000}}`},
		"unused default":   {writer: a("'string','default':null"), data: wire("s"), want: `{'a':'s'}`},
		"wrong default":    {writer: record(), reader: a("'string','default':null"), refusal: "not a valid string"},
		"doubling default": {writer: record(), reader: a(strings.ReplaceAll(doubling(60, "'int','default':1"), "{'name':", "{'default':{},'name':") + ",'default':{}"), columns: "a: struct<l: bool>", refusal: "too large"},
		"exact branch":     {writer: a("'int'"), reader: a("['long','int']"), data: wire(1), want: `{'a':{'long':null,'int':1}}`},
		"promoted branch":  {writer: a("['int','null']"), reader: a("['null','string','long']"), data: wire(0, 1), want: `{'a':{'string':null,'long':1}}`},
		"unwanted branch":  {writer: a("['int','string']"), columns: "a: struct<int: int64>", data: wire(1, "s"), want: `{'a':{'int':null}}`},
		"union as text":    {writer: a("['int','string']"), columns: "a: string", data: wire(0, 5), want: `{'a':'5'}`},
		"declared types":   {writer: record("a 'long'", "b 'string'", "c 'string'", "d "+millis, "e 'float'"), columns: "a: timestamp(ms), b: timestamp, c: decimal(3,1), d: timestamp(s), e: decimal(2,1)", data: wire(1000, "1970-01-01T00:00:01Z", "1.5", 1000, []byte{0xcd, 0xcc, 0xcc, 0x3d}), want: `{'a':'1970-01-01T00:00:01Z','b':'1970-01-01T00:00:01Z','c':1.5,'d':'1970-01-01T00:00:01Z','e':0.1}`},
		"times as text":    {writer: record("a "+millis, "b "+date), columns: "a: string, b: string", data: wire(1000, 1), want: `{'a':'1970-01-01T00:00:01Z','b':'1970-01-02'}`},
		"writer's unit":    {writer: a(millis), reader: a(micros), data: wire(1000), want: `{'a':'1970-01-01T00:00:01Z'}`},
		"reader's count":   {writer: a(millis), reader: a(micros), columns: "a: int64", data: wire(2), want: `{'a':2000}`},
		"writer's scale":   {writer: a(money), reader: a(strings.Replace(money, "2", "3", 1)), data: wire("\x01"), want: `{'a':0.010}`},
		"sized blocks":     {writer: a(ints), data: wire(-2, 2, 1, 2, 1, 3, 0), want: `{'a':[1,2,3]}`},
		"not a record":     {writer: "'int'", reader: "['null','long']", data: wire(4), want: `{'value':4}`},
		"record in union":  {writer: "['null'," + point + "]", reader: point, data: wire(1, 2, 3), want: `{'x':2,'y':3}`},
		"no promotion":     {writer: a("['null','long']"), reader: a("['null','int']"), refusal: `field "a": the writer's schema does not fit`},
		"other record":     {writer: point, reader: a("'int','default':0"), refusal: "record P cannot become record R"},
		"date to time":     {writer: a(date), reader: a(millis), refusal: "date cannot become timestamp-millis"},
		"no default":       {writer: record(), reader: a("'int'"), refusal: "give it a default"},
		"unknown column":   {writer: a("'int'"), reader: a("'int'"), columns: "z: int32", refusal: `field "z"`},
		"wrong type":       {writer: a(point), columns: "a: struct<x: date>", refusal: `field "a.x": cannot read Avro int as date`},
		"wrong branch":     {writer: a("['int','string']"), columns: "a: struct<int: date>", refusal: `field "a.int"`},
		"no unit":          {writer: a("'long'"), columns: "a: timestamp", refusal: "cannot read"},
		"null branch":      {writer: a("['null','int']"), reader: a("'int'"), data: wire(0), failure: "null cannot become int"},
		"unknown symbol":   {writer: a(suit), reader: a(`{'type':'enum','name':'E','symbols':['A']}`), data: wire(1), failure: `lacks the symbol "B"`},
		"trailing":         {writer: a("'int'"), data: wire(1, 1), failure: "1 bytes follow"},
		"truncated":        {writer: record("s 'string'", "a "+point), data: wire("s", 1), failure: `field "a.y": the Avro data ends early`},
		"varint":           {writer: a("'long'"), data: slices.Repeat([]byte{0xff}, 11), failure: "more than 64 bits"},
		"wide int":         {writer: a("'int'"), columns: "a: int64", data: wire(1 << 31), failure: "too large for an Avro int"},
		"narrow column":    {writer: a("'long'"), columns: "a: int32", data: wire(1 << 31), failure: "out of range"},
		"boolean":          {writer: a("'boolean'"), data: []byte{2}, failure: "invalid Avro boolean"},
		"union index":      {writer: a("['null','int']"), data: wire(2), failure: "invalid index 2"},
		"enum index":       {writer: a(suit), data: wire(-1), failure: "invalid index -1"},
		"utf-8":            {writer: a("'string'"), data: wire("\xff"), failure: "not UTF-8"},
		"negative length":  {writer: a("'bytes'"), data: wire(-1), failure: "invalid Avro length"},
		"decimal digits":   {writer: a(money), data: wire("\x7f\x00"), failure: "decimal(4,2)"},
		"wide decimal":     {writer: a(wide), data: wire("\x01" + strings.Repeat("\x00", 16)), failure: "decimal(38,2)"},
		"wide as text":     {writer: a(wide), columns: "a: string", data: wire("\x01" + strings.Repeat("\x00", 16)), want: `{'a':'3402823669209384634633746074317682114.56'}`},
		"own scale":        {writer: a(variable), data: wire(10, "\x01"), failure: "decimal(38,9)"},
		"not a bit":        {writer: a("'int'"), columns: "a: bool", data: wire(2), failure: "cannot read 2 as bool"},
		"not days":         {writer: a(millis), columns: "a: date(days)", refusal: "cannot read"},
		"far time as text": {writer: a(millis), columns: "a: string", data: wire(253402300799999), want: `{'a':'9999-12-31T23:59:59.999Z'}`},
		"time range":       {writer: a(millis), data: wire(1 << 60), failure: "outside the range"},
		"huge count":       {writer: a(ints), data: wire(1 << 40), failure: "ends early"},
		"least count":      {writer: a(nulls), data: wire(-1<<63, 0), failure: "ends early"},
		"free items":       {writer: a(nulls), data: wire(1<<40, 0), failure: "more than 16777216 values"},
		"free, skipped":    {writer: a(nulls), columns: "z: bool", data: wire(1<<24, 1, 0), failure: "more than 16777216 values"},
		"free and wide":    {writer: a(`{'type':'array','items':` + doubling(8, "'null'") + `}`), data: wire(1<<20, 0), failure: "more than 16777216 values"},
		"deep skip":        {writer: a(chain), columns: "z: bool", data: slices.Repeat([]byte{2}, 5000), failure: "nests more than"},
		"symbols expand":   {writer: a(`{'type':'array','items':{'type':'enum','name':'E','symbols':['` + long + `']}}`), data: wire(70_000, make([]byte, 70_001)), failure: "defaults and enum symbols"},
		"defaults expand":  {writer: a(`{'type':'array','items':` + nothing + `}`), reader: a(`{'type':'array','items':{'type':'record','name':'N','fields':[{'name':'s','type':'string','default':'` + long + `'}]}}`), data: wire(1<<20, 0), failure: "defaults and enum symbols"},
	} {
		t.Run(name, func(t *testing.T) {
			writer := mustParse(t, c.writer)
			var reader, namer codec.Schema = nil, writer
			if c.reader != "" {
				reader = mustParse(t, c.reader)
				namer = reader
			}
			batch := columnar.NewBatch(columnsOf(t, namer, c.columns))
			d, err := writer.NewDecoder(reader, batch.Schema)
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			if err = d.Decode(c.data, batch); c.failure != "" {
				require.ErrorContains(t, err, c.failure)
				require.Zero(t, batch.Rows)
			} else {
				require.NoError(t, err)
				require.Equal(t, quoted(c.want), rowText(batch, 0))
			}
			requireRows(t, batch.Columns, batch.Rows)
		})
	}
}

func TestEveryByteOfAStringIsChecked(t *testing.T) {
	for size := range 30 {
		require.True(t, isASCII(make([]byte, size)))
		for at := range size {
			text := make([]byte, size)
			text[at] = 0x80
			require.False(t, isASCII(text))
		}
	}
}
