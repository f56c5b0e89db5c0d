package codec_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	_ "github.com/varve-stream/varve/format/avro"
	_ "github.com/varve-stream/varve/format/jsonschema"
	_ "github.com/varve-stream/varve/format/protobuf"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// registry notes what it is asked, and fails while it is broken.
type registry struct {
	codec.Scratch
	lookups  int
	subjects []string
	broken   error
	// first is the id of the first schema, which alias names too.
	first int
}

const alias = 7

func (r *registry) ByID(ctx context.Context, id codec.SchemaID, subject string) (codec.Entry, error) {
	r.lookups++
	if id.Number == alias {
		id.Number = r.first
	}
	if r.broken != nil {
		return codec.Entry{}, r.broken
	}
	return r.Scratch.ByID(ctx, id, subject)
}

func (r *registry) Identify(ctx context.Context, subject string, entry codec.Entry, register bool) (codec.Entry, error) {
	r.subjects = append(r.subjects, subject)
	entry, err := r.Scratch.Identify(ctx, subject, entry, register)
	if r.first == 0 {
		r.first = entry.ID
	}
	return entry, err
}

func part(t *testing.T, columns string, written bool) codec.Part {
	p := codec.Part{Topic: "orders", Name: "shop.Order", Written: written}
	if columns != "" {
		var err error
		p.Columns, err = columnar.ParseSchema(columns)
		require.NoError(t, err)
	}
	return p
}

func resolve(t *testing.T, r codec.Registry, spec codec.Spec, p codec.Part) *codec.Format {
	f, err := codec.Resolve(codec.Environment{Context: t.Context(), Registry: r}, spec, p)
	require.NoError(t, err)
	return f
}

// write returns a record for each row of JSON.
func write(t *testing.T, f *codec.Format, rows ...string) (records [][]byte) {
	transcoder, err := f.NewTranscoder(t.Context())
	require.NoError(t, err)
	for _, row := range rows {
		record, err := transcoder.FromJSON([]byte(row))
		require.NoError(t, err)
		records = append(records, bytes.Clone(record))
	}
	return records
}

// reading is one reader, and all the rows that it has given.
type reading struct {
	t      *testing.T
	format *codec.Format
	reader *codec.Reader
	rows   *columnar.Batch
}

func newReading(t *testing.T, f *codec.Format) reading {
	reader, err := f.NewReader(f.Columns)
	require.NoError(t, err)
	return reading{t, f, reader, columnar.NewBatch(f.Columns)}
}

func (r reading) add(record []byte) error {
	if !r.format.HasManyRows() {
		return r.reader.Row(r.t.Context(), record, r.rows)
	}
	batch, err := r.reader.Rows(record)
	for row := 0; err == nil && row < batch.Rows; row++ {
		r.rows.AppendRows(batch, []int32{int32(row)})
	}
	return err
}

func (r reading) text() string { return string(codec.AppendArray(nil, r.rows)) }

const orderColumns = "id: int64, note: string, price: float64, paid: bool, tags: list<string>, place: struct<x: int64>"

var orders = []string{
	`{"id":1,"note":"naïve \"x\"","price":1.5,"paid":true,"tags":["a","b"],"place":{"x":-3}}`,
	`{"id":-9223372036854775808,"note":"","price":0,"paid":false,"tags":[],"place":{"x":null}}`,
	`{"id":null,"note":null,"price":null,"paid":null,"tags":["c"],"place":null}`,
}

func eachFormat(t *testing.T, test func(t *testing.T, r *registry, spec codec.Spec)) {
	for _, name := range []string{"json", "avro", "protobuf", "json_schema", "arrow"} {
		for _, compression := range []string{"", "gzip", "zstd"} {
			t.Run(name+" "+compression, func(t *testing.T) { test(t, new(registry), codec.Spec{Type: name, Compression: compression}) })
		}
	}
}

func TestEveryFormatReadsAndPrintsWhatItWrote(t *testing.T) {
	eachFormat(t, func(t *testing.T, r *registry, spec codec.Spec) {
		written := resolve(t, r, spec, part(t, orderColumns, true))
		all, some := newReading(t, resolve(t, r, spec, part(t, orderColumns, false))), newReading(t, resolve(t, r, spec, part(t, "note: string", false)))
		printer, err := written.NewPrinter()
		require.NoError(t, err)
		require.Equal(t, written.IsPlain(codec.JSON), printer == nil)
		for i, record := range write(t, written, orders...) {
			require.NoError(t, all.add(record))
			require.NoError(t, some.add(record))
			if printer != nil {
				printed, err := printer.Print(t.Context(), record)
				require.NoError(t, err)
				require.Equal(t, orders[i], strings.Trim(string(printed), "[]"))
			}
		}
		require.Equal(t, "["+strings.Join(orders, ",")+"]", all.text())
		require.Equal(t, `[{"note":"naïve \"x\""},{"note":""},{"note":null}]`, some.text())
	})
}

func TestADamagedRecordIsItsOwnFaultAndLeavesNoTrace(t *testing.T) {
	eachFormat(t, func(t *testing.T, r *registry, spec codec.Spec) {
		good := write(t, resolve(t, r, spec, part(t, orderColumns, true)), orders[0])[0]
		random, read, refused := rand.New(rand.NewPCG(1, 2)), newReading(t, resolve(t, r, spec, part(t, orderColumns, false))), 0
		for attempt := range 200 {
			damaged := bytes.Clone(good)
			if attempt%2 == 0 {
				damaged = damaged[:random.IntN(len(good))]
			} else {
				damaged[random.IntN(len(good))] = byte(random.Uint32())
			}
			read.rows.Truncate(0)
			require.NoError(t, read.add(good))
			err := read.add(damaged)
			if err == nil {
				continue // the damage gave another valid record
			}
			refused++
			require.False(t, codec.IsUnavailable(err), "%v", err)
			require.NoError(t, read.add(good))
			require.Equal(t, "["+orders[0]+","+orders[0]+"]", read.text(), "after %q", damaged)
		}
		require.Greater(t, refused, 50)
	})
}

func TestSniffNamesEveryFormat(t *testing.T) {
	eachFormat(t, func(t *testing.T, r *registry, spec codec.Spec) {
		record := write(t, resolve(t, r, spec, part(t, "id: int64", true)), `{"id":1}`)[0]
		isFramed := r.first != 0
		if isFramed {
			// A scratch registry's ids are too large to pass for real ones.
			plain, err := codec.SniffRecord(t.Context(), r, codec.Part{}, nil, record)
			require.NoError(t, err)
			require.Equal(t, spec.Compression, plain.Spec.Compression)
			record, spec.Compression = append([]byte{0, 0, 0, 0, alias}, plain.Plain[5:]...), ""
			_, err = codec.SniffRecord(t.Context(), nil, codec.Part{}, nil, record)
			require.ErrorContains(t, err, "give --schema-registry")
		}
		guess, err := codec.SniffRecord(t.Context(), r, codec.Part{}, nil, record)
		require.NoError(t, err)
		require.Equal(t, spec, guess.Spec)
		if spec.Type != codec.JSON {
			require.Equal(t, []string{"id"}, guess.Columns.Names())
		}
	})
	for record, want := range map[string]string{"{not JSON": codec.String, ` [ {"a":1}]`: codec.JSON, "[1]": codec.String, "": codec.String, "\x00\xff\xfe\xfd\xfc": codec.Bytes} {
		guess, err := codec.SniffRecord(t.Context(), nil, codec.Part{}, nil, []byte(record))
		require.NoError(t, err)
		require.Equal(t, want, guess.Spec.Type, "%q", record)
	}
}

func TestBareKeysAndValuesKeepEmptyApartFromNull(t *testing.T) {
	key := part(t, "id: string", true)
	key.IsKey = true
	for _, f := range []*codec.Format{resolve(t, nil, codec.Spec{}, key), resolve(t, nil, codec.Spec{Type: codec.String}, part(t, "id: string", true))} {
		require.Equal(t, [][]byte{[]byte("P7"), {}, nil}, write(t, f, `{"id":"P7"}`, `{"id":""}`, `{}`))
	}
	read := newReading(t, resolve(t, nil, codec.Spec{Type: codec.Bytes}, part(t, "", false)))
	require.NoError(t, read.add([]byte{0xff, 0}))
	require.Equal(t, `[{"value":"/wA="}]`, read.text())
}

func TestAReaderAsksOnceForEachWritersSchema(t *testing.T) {
	for _, name := range []string{"avro", "protobuf", "json_schema"} {
		r, spec := new(registry), codec.Spec{Type: name}
		older := write(t, resolve(t, r, spec, part(t, "id: int64", true)), `{"id":1}`)[0]
		newer := write(t, resolve(t, r, spec, part(t, "extra: bool, note: string, id: int64", true)), `{"id":2,"note":"n","extra":true}`)[0]
		read := newReading(t, resolve(t, r, spec, part(t, "id: int64, note: string", false)))
		for _, record := range [][]byte{older, newer, older, newer} {
			require.NoError(t, read.add(record), name)
		}
		require.Equal(t, `[{"id":1,"note":null},{"id":2,"note":"n"},{"id":1,"note":null},{"id":2,"note":"n"}]`, read.text(), name)
		require.Equal(t, 2, r.lookups, name)
	}
}

func TestOnlyARegistrysOutageIsNotTheRecordsFault(t *testing.T) {
	r, avro := new(registry), codec.Spec{Type: "avro"}
	record := write(t, resolve(t, r, avro, part(t, "id: int64", true)), `{"id":1}`)[0]
	read := newReading(t, resolve(t, r, avro, part(t, "id: int64", false)))
	r.broken = codec.Unavailable{Cause: errors.New("it is away")}
	require.True(t, codec.IsUnavailable(read.add(record)))
	r.broken = errors.New("no such id")
	require.ErrorIs(t, read.add(record), r.broken)
	r.broken = nil
	require.NoError(t, read.add(record), "neither failure is remembered")

	other := write(t, resolve(t, r, codec.Spec{Type: "protobuf"}, part(t, "id: int64", true)), `{"id":1}`)[0]
	for bad, phrase := range map[string]string{string(other): "its type is PROTOBUF", `{"id":1}`: "lacks Confluent's framing", "": "lacks Confluent's framing"} {
		err := read.add([]byte(bad))
		require.ErrorContains(t, err, phrase)
		require.False(t, codec.IsUnavailable(err))
	}
	require.Equal(t, `[{"id":1}]`, read.text())
	require.True(t, codec.IsUnavailable(newReading(t, resolve(t, nil, avro, part(t, "id: int64", false))).add(record)), "with no registry")
}

func TestSubjectsAreNamedAsConfluentNamesThem(t *testing.T) {
	for want, spec := range map[string]codec.Spec{
		"orders-value": {}, "shop.Order": {SubjectNaming: "record"}, "orders-shop.Order": {SubjectNaming: "topic_record"}, "own": {Subject: "own"},
	} {
		r := new(registry)
		spec.Type = "avro"
		write(t, resolve(t, r, spec, part(t, "id: int64", true)), `{"id":1}`, `{"id":2}`)
		require.Equal(t, []string{want}, r.subjects)
	}
}

func protoFiles(texts ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for pair := range slices.Chunk(texts, 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte("\ufeff" + `syntax = "proto3"; ` + pair[1])}
	}
	return files
}

func TestImportsAndMessageIndexesGoThroughTheRegistry(t *testing.T) {
	r := new(registry)
	spec := codec.Spec{Type: "protobuf", Framing: "confluent", Schema: "shop/order.proto", Message: "Outer.Order", Files: protoFiles(
		"shop/order.proto", `import "a.proto"; import "b.proto"; message Other {} message Outer { message Order { A a = 1; B b = 2; } }`,
		"shop/a.proto", `import "base.proto"; message A { Base base = 1; }`,
		"b.proto", `import "base.proto"; message B { Base base = 1; }`,
		"base.proto", `message Base { int64 n = 1; }`,
	)}
	const columns, row = "a: struct<base: struct<n: int64>>, b: struct<base: struct<n: int64>>", `{"a":{"base":{"n":1}},"b":{"base":{"n":2}}}`
	record := write(t, resolve(t, r, spec, part(t, columns, true)), row)[0]
	require.Equal(t, []string{"base.proto", "a.proto", "b.proto", "orders-value"}, r.subjects)
	require.Equal(t, []byte{4, 2, 0}, record[5:8], "two indexes, 1 and 0, in zigzag")

	read := newReading(t, resolve(t, r, codec.Spec{Type: "protobuf"}, part(t, columns, false)))
	require.NoError(t, read.add(record))
	require.Equal(t, "["+row+"]", read.text())
	for _, indexes := range []string{"", "\x01", "\x04\x02", "\x02\x01", "\xfe\x7f"} {
		require.ErrorContains(t, read.add(append(record[:5:5], indexes...)), "no valid message indexes", "%q", indexes)
	}
	require.Error(t, read.add(append(record[:5:5], 2, 20)), "the file has no eleventh message")
}

func TestAFormatThatCannotWorkIsRefusedWithTheReason(t *testing.T) {
	files := protoFiles("loop.proto", `import "back.proto";`, "back.proto", `import "loop.proto";`, "lost.proto", `import "gone.proto";`)
	for _, c := range []struct {
		spec            codec.Spec
		columns, phrase string
	}{
		{codec.Spec{Type: "avor"}, "", `format cannot be "avor"`},
		{codec.Spec{Compression: "lz4"}, "", `compression cannot be "lz4"`},
		{codec.Spec{Decimals: "hex"}, "", `decimals cannot be "hex"`},
		{codec.Spec{Type: "avro", Decimals: "text"}, "a: string", "a source's json"},
		{codec.Spec{Type: "avro", SkipOtherMessages: true}, "a: string", "beside the message to keep"},
		{codec.Spec{Type: codec.Long}, "a: timestamp", "holds a number"},
		{codec.Spec{Subject: "s"}, "", "format json has no schema"},
		{codec.Spec{Type: codec.String}, "a: string, b: string", "holds one column"},
		{codec.Spec{Type: codec.Arrow}, "", "arrow needs columns"},
		{codec.Spec{Type: codec.Arrow, Schema: "sample"}, "a: string", "remove it"},
		{codec.Spec{Type: "avro"}, "", "needs a schema registry"},
		{codec.Spec{Type: "avro", Framing: "none"}, "a: string", "give a schema file"},
		{codec.Spec{Type: "avro", Schema: "a.avsc", Version: 2}, "", "stands in for a schema file"},
		{codec.Spec{Type: "avro", SubjectNaming: "record", Schema: "absent.avsc", Files: files}, "", "reading the schema"},
		{codec.Spec{Type: "protobuf", Schema: "loop.proto", Files: files}, "", "or to itself"},
		{codec.Spec{Type: "protobuf", Schema: "lost.proto", Files: files}, "", "import gone.proto"},
	} {
		_, err := codec.Resolve(codec.Environment{Context: t.Context()}, c.spec, part(t, c.columns, false))
		require.ErrorContains(t, err, c.phrase, fmt.Sprint(c.spec))
	}
}
