package avrocodec

import (
	"bytes"
	"compress/flate"
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

var marker = []byte("0123456789abcdef")

// containers returns a file in each codec, whose rows count up from 0.
func containers(t testing.TB, rows int) (files [][]byte) {
	for _, options := range [][]ocf.WriterOpt{
		nil, {ocf.WithCodec(ocf.DeflateCodec(1))}, {ocf.WithCodec(ocf.SnappyCodec())}, {ocf.WithCodec(ocf.MustZstdCodec(nil, nil))},
	} {
		var file bytes.Buffer
		w, err := ocf.NewWriter(&file, avro.MustParse(record("n 'long'", "s 'string'")), append(options, ocf.WithBlockCount(3000))...)
		require.NoError(t, err)
		for n := range rows {
			require.NoError(t, w.Encode(map[string]any{"n": n, "s": "text"}))
		}
		require.NoError(t, w.Close())
		files = append(files, file.Bytes())
	}
	return files
}

func header(codec string) []byte {
	return wire([]byte(containerMagic), 2, "avro.schema", `"long"`, "avro.codec", codec, 0, marker)
}

func discard(*columnar.Batch) error { return nil }

func TestReadContainer(t *testing.T) {
	for rows, wantCalls := range map[int]int{0: 1, 10_000: 2} {
		for _, file := range containers(t, rows) {
			next, calls := 0, 0
			require.NoError(t, ReadContainer(bytes.NewReader(file), func(b *columnar.Batch) error {
				require.Equal(t, "n: int64, s: string", b.Schema.String())
				for _, n := range b.Columns[0].Ints {
					require.EqualValues(t, next, n)
					next++
				}
				calls++
				return nil
			}))
			require.Equal(t, []int{rows, wantCalls}, []int{next, calls})
			require.ErrorIs(t, ReadContainer(bytes.NewReader(file), func(*columnar.Batch) error { return io.ErrClosedPipe }), io.ErrClosedPipe)
		}
	}
}

func TestContainerCutShort(t *testing.T) {
	for _, file := range containers(t, 3) {
		headerEnd := bytes.Index(file, file[len(file)-syncBytes:]) + syncBytes
		for size := range len(file) {
			if size != headerEnd {
				require.ErrorContains(t, ReadContainer(bytes.NewReader(file[:size]), discard), "cut short")
			}
		}
	}
}

func TestDamagedContainer(t *testing.T) {
	zeros := make([]byte, codec.MaxRecordBytes+1)
	var deflated bytes.Buffer
	w, err := flate.NewWriter(&deflated, 1)
	require.NoError(t, err)
	_, err = w.Write(zeros)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	packer, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	for _, c := range []struct {
		want string
		file []byte
	}{
		{"not an Avro", []byte("PAR1....")},
		{`"xz" is not supported`, header("xz")},
		{"sync marker", wire(header("null"), 1, "\x00", make([]byte, 16))},
		{"invalid count", wire(header("null"), -1, "\x00", marker)},
		{"record 2", wire(header("null"), 2, "\x00", marker)},
		{"after its records", wire(header("null"), 1, "\x00\x00", marker)},
		{"checksum", wire(header("snappy"), 1, "\x01\x00\x00crc!", marker)},
		{"smaller blocks", wire(header("null"), 1, 1<<40)},
		{"smaller blocks", wire(header("snappy"), 1, "\xff\xff\xff\x7fcrc!", marker)},
		{"smaller blocks", wire(header("deflate"), 1, deflated.String(), marker)},
		{"smaller blocks", wire(header("zstandard"), 1, string(packer.EncodeAll(zeros, nil)), marker)},
	} {
		require.ErrorContains(t, ReadContainer(bytes.NewReader(c.file), discard), c.want)
	}
}

func FuzzReadContainer(f *testing.F) {
	for _, file := range containers(f, 3) {
		f.Add(file)
	}
	f.Add(wire([]byte(containerMagic), 1, "avro.schema", record("a ['null',"+point+","+ints+"]", "b "+money), 0, marker, 1, "\x00\x02\x01", marker))
	f.Fuzz(func(t *testing.T, file []byte) {
		calls := 0
		err := ReadContainer(bytes.NewReader(file), func(b *columnar.Batch) error {
			requireRows(t, b.Columns, b.Rows)
			if calls++; calls > 2 {
				return io.ErrShortWrite
			}
			return nil
		})
		require.True(t, err != nil || calls > 0)
	})
}
