// Package datafile turns the rows of a CSV or JSON Lines file into JSON records.
//
// It reads an untidy file as it would read a clean one, or says what is wrong.
// Whether a value fits its column is for the decoder to judge, so that a bad
// value costs only its record.
package datafile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/varve-stream/varve/columnar"
)

// MaxRowBytes bounds one line of JSON, or one row of CSV.
const MaxRowBytes = 16 << 20

// sampleBytes is how far ahead a file's layout is looked for.
const sampleBytes = 256 << 10

// otherFormats names the files that users may mistake for ours, by how they begin.
var otherFormats = map[string]string{
	"PK\x03\x04": "a zip archive or an Excel workbook", "\xd0\xcf\x11\xe0": "an Excel workbook",
	"PAR1\x15": "a Parquet file", "Obj\x01": "an Avro file", "ARROW1\x00": "an Arrow file",
	"\x28\xb5\x2f\xfd": "compressed with zstd", "\xfd7zXZ": "compressed with xz", "BZh91AY": "compressed with bzip2",
	"\xff\xfe\x00\x00": "UTF-32 text", "\x00\x00\xfe\xff": "UTF-32 text",
}

// Read calls each with every row of a file, as JSON, and the line where the row
// starts. The value is reused. An error from each ends the read and is returned
// as it is. The path "-" is standard input, and a file may be gzipped.
func Read(ctx context.Context, path string, schema columnar.Schema, each func(line int, value []byte) error) error {
	return ReadWithProgress(ctx, path, schema, nil, each)
}

// ReadWithProgress is [Read], and also tells progress, on the caller's
// goroutine, how many of the file's stored bytes are read. The total of a pipe is 0.
func ReadWithProgress(ctx context.Context, path string, schema columnar.Schema,
	progress func(read, total int64), each func(line int, value []byte) error,
) error {
	file, name := os.Stdin, "standard input"
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("%w: check the path", err)
		}
		defer opened.Close()
		file, name = opened, path
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	stored := &meter{ctx: ctx, from: file, total: info.Size(), progress: progress}
	if info.IsDir() {
		return fmt.Errorf("%s is a folder: name a CSV or JSON Lines file in it", name)
	} else if !info.Mode().IsRegular() {
		pipe := interruptible(ctx, file)
		defer pipe.Close()
		stored.from, stored.total = pipe, 0
	}
	in := input{ctx: ctx, name: name, each: each}
	if in.text, err = openText(stored); err != nil {
		return in.readError(0, err)
	}
	return in.read(schema)
}

// input is an open file's text, without compression or BOM, and where its rows go.
type input struct {
	ctx  context.Context
	name string
	text *bufio.Reader
	each func(line int, value []byte) error
}

func (in input) read(schema columnar.Schema) error {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(in.name), ".gz")) {
	case ".jsonl", ".ndjson":
		return in.readJSONLines()
	case ".csv":
		return in.readCSV(schema, ",;\t|")
	case ".tsv", ".tab":
		return in.readCSV(schema, "\t,;|")
	case ".json":
		return in.readJSON()
	}
	// Most lines, rather than the first, which may be the one bad record.
	lines, objects := 0, 0
	for line := range bytes.Lines(arrived(in.text)) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			if lines++; line[0] == '{' {
				objects++
			}
		}
	}
	if 2*objects > lines || jsonStart.Match(arrived(in.text)) {
		return in.readJSON()
	}
	return in.readCSV(schema, ",;\t|")
}

func (in input) emit(line int, value []byte) error {
	if err := in.ctx.Err(); err != nil {
		return err
	}
	return in.each(line, value)
}

// errorAt names the file, and the line unless it is 0.
func (in input) errorAt(line int, err error) error {
	if line == 0 {
		return fmt.Errorf("%s: %w", in.name, err)
	}
	return fmt.Errorf("%s:%d: %w", in.name, line, err)
}

func (in input) readError(line int, err error) error {
	switch {
	case in.ctx.Err() != nil:
		return in.ctx.Err()
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader):
		err = fmt.Errorf("the gzip data is cut short or damaged (%w): fetch the file again", err)
	}
	return in.errorAt(line, err)
}

func openText(stored io.Reader) (*bufio.Reader, error) {
	text, start, err := begin(stored)
	if err == nil && strings.HasPrefix(start, "\x1f\x8b") {
		var unpacked io.Reader
		if unpacked, err = gzip.NewReader(text); err == nil {
			text, start, err = begin(unpacked)
		}
	}
	if err != nil {
		return nil, err
	}
	for magic, format := range otherFormats {
		if strings.HasPrefix(start, magic) {
			return nil, fmt.Errorf("this is %s: save it as CSV or JSON Lines in UTF-8, plain or gzipped", format)
		}
	}
	// Without a BOM, UTF-16 shows in the zero halves of its first two characters.
	order := unicode.LittleEndian
	switch {
	case strings.HasPrefix(start, "\ufeff"):
		_, err = text.Discard(len("\ufeff"))
		return text, err
	case strings.HasPrefix(start, "\xff\xfe"), strings.HasPrefix(start, "\xfe\xff"):
	case len(start) >= 4 && start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0:
	case len(start) >= 4 && start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0:
		order = unicode.BigEndian
	default:
		return text, nil
	}
	text, _, err = begin(unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(text))
	return text, err
}

// begin buffers a reader and returns its first few bytes without consuming them.
func begin(from io.Reader) (*bufio.Reader, string, error) {
	const longestMagic = 7
	buffered := bufio.NewReaderSize(from, sampleBytes)
	start, err := buffered.Peek(longestMagic)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, string(start), err
}

// arrived returns what is buffered, so that a slow pipe is not waited for.
func arrived(text *bufio.Reader) []byte {
	buffered, _ := text.Peek(text.Buffered()) // cannot fail
	return buffered
}

// meter reports progress, and stops a read whose context is over.
type meter struct {
	ctx         context.Context
	from        io.Reader
	read, total int64
	progress    func(read, total int64)
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(p)
	if m.read += int64(n); n > 0 && m.progress != nil {
		m.progress(m.read, m.total)
	}
	return n, err
}

// interruptible lets ctx end a wait on a silent pipe or terminal, which has no
// deadlines. Its goroutine lasts until the read that it is in returns.
func interruptible(ctx context.Context, from io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
		defer stop()
		_, err := io.Copy(writer, from)
		writer.CloseWithError(err)
	}()
	return reader
}
