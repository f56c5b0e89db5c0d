// Package datafile turns the rows of a CSV, JSON, Parquet, Arrow or Avro file into JSON records.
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

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/text"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// MaxRowBytes bounds one row of any format.
const MaxRowBytes = 16 << 20

// maxColumns is as many as a spreadsheet has.
const maxColumns = 16_384

// ctrlZ ends the files of some DOS and Windows programs.
const ctrlZ = "\x1a"

// sampleBytes is how far ahead a file's layout is looked for.
const sampleBytes = 1 << 20

const longestMagic = 7

// otherFormats names the files that users may mistake for ours, by how they begin.
var otherFormats = map[string]string{
	"PK\x03\x04": "a zip archive or an Excel workbook", "\xd0\xcf\x11\xe0": "an Excel workbook",
	"ORC\x00": "an ORC file", "SQLite ": "a SQLite database", "%PDF-": "a PDF document",
	"\x28\xb5\x2f\xfd": "compressed with zstd", "\xfd7zXZ": "compressed with xz", "BZh91AY": "compressed with bzip2",
	"\xff\xfe\x00\x00": "UTF-32 text", "\x00\x00\xfe\xff": "UTF-32 text",
}

// ErrEnough ends a read without an error, when the function that takes the rows returns it.
var ErrEnough = errors.New("enough rows")

// ReadRows calls each with every row of a file, as JSON, and its place.
// The value is reused. An error from each ends the read and is returned as it is. The path "-" is standard input, and a file may be gzipped.
//
// Progress, if set, is told on the caller's goroutine how many of the file's stored bytes are read. The total of a pipe is 0.
func ReadRows(ctx context.Context, path string, schema columnar.Schema, progress func(read, total int64), each func(at Place, value []byte) error) error {
	var found findings
	return readFile(ctx, path, schema, progress, &found, func(number int, value []byte) error {
		return each(Place{File: Name(path), Number: number, Binary: found.own != nil}, value)
	})
}

// findings are what a read learns of a file, apart from its rows.
type findings struct {
	// own is the schema of a file that has one.
	own columnar.Schema
	// header has the names of a CSV file's columns.
	header     []string
	semicolons bool
}

func readFile(ctx context.Context, path string, schema columnar.Schema,
	progress func(read, total int64), found *findings, each func(line int, value []byte) error,
) error {
	file, name := os.Stdin, Name(path)
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("%w: check the path", err)
		}
		defer opened.Close()
		file = opened
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	stored := &meter{ctx: ctx, from: file, total: info.Size(), progress: progress}
	if info.IsDir() {
		return fmt.Errorf("%s is a folder: name a file in it", name)
	} else if !info.Mode().IsRegular() {
		pipe := interruptible(ctx, file)
		defer pipe.Close()
		stored.from, stored.total = pipe, 0
	}
	in := input{ctx: ctx, name: name, each: each, stored: stored, found: found}
	if in.text, err = openText(stored); err != nil {
		return in.readError(0, err)
	}
	if start := make([]byte, longestMagic); info.Mode().IsRegular() {
		if n, _ := file.ReadAt(start, 0); isTyped(string(start[:n])) {
			in.seekable = file
		}
	}
	if err := in.read(schema); !errors.Is(err, ErrEnough) {
		return err
	}
	return nil
}

// input is an open file's text, without compression or BOM, and where its rows go.
type input struct {
	ctx    context.Context
	name   string
	text   *bufio.Reader
	each   func(line int, value []byte) error
	stored *meter
	// seekable is the file itself, if it is of a binary format and neither gzipped nor a pipe.
	seekable *os.File
	found    *findings
}

func (in input) read(schema columnar.Schema) error {
	if start := textfile.Arrived(in.text); isTyped(string(start[:min(len(start), longestMagic)])) {
		return in.readTyped(schema)
	} else if bytes.Count(start[:min(len(start), 4)], []byte{0}) > 1 {
		return in.errorAt(1, text.ErrZeros) // In JSON, every line would be a bad record.
	}
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(in.name), ".gz")) {
	case ".csv":
		return in.readCSV(schema, ",;\t|")
	case ".tsv", ".tab":
		return in.readCSV(schema, "\t,;|")
	case ".json", ".jsonl", ".ndjson":
		return in.readJSON(schema)
	case ".parquet", ".arrow", ".arrows", ".feather", ".avro":
		if _, err := in.text.Peek(1); errors.Is(err, io.EOF) {
			return in.errorAt(0, errors.New("the file is empty: fetch it again"))
		}
		return in.errorAt(0, errors.New("it does not begin as a file of that format does: fetch it again, or correct its name"))
	}
	// Most lines, rather than the first, which may be the one bad record.
	lines, objects := 0, 0
	for line := range bytes.Lines(textfile.Arrived(in.text)) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			lines++
			if line[0] == '{' {
				objects++
			}
		}
	}
	if 2*objects > lines || jsonStart.Match(textfile.Arrived(in.text)) {
		return in.readJSON(schema)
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
	raw, start, err := begin(stored)
	if err == nil && strings.HasPrefix(start, "\x1f\x8b") {
		var unpacked io.Reader
		if unpacked, err = gzip.NewReader(raw); err == nil {
			raw, start, err = begin(unpacked)
		}
	}
	if err != nil || isTyped(start) {
		return raw, err
	}
	for magic, format := range otherFormats {
		if strings.HasPrefix(start, magic) {
			return nil, fmt.Errorf("this is %s: save it as CSV or JSON in UTF-8 or as Parquet, plain or gzipped", format)
		}
	}
	decoded := bufio.NewReaderSize(text.NewReader(raw), sampleBytes)
	for err == nil && raw.Buffered() > 0 { // The decoder gives 4 KiB a read, too little to tell the format by.
		_, err = decoded.Peek(decoded.Buffered() + 1)
	}
	return decoded, nil // The next read meets any error again.
}

// begin buffers a reader and returns its first few bytes without consuming them.
func begin(from io.Reader) (*bufio.Reader, string, error) {
	buffered := bufio.NewReaderSize(from, sampleBytes)
	start, err := buffered.Peek(longestMagic)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, string(start), err
}
