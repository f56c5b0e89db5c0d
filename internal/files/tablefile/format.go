// Package tablefile writes and reads tables as Parquet, Arrow IPC, CSV or JSON Lines.
//
// What is written reads back exactly. What another program wrote is converted
// where no value changes, and refused otherwise.
package tablefile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/varve-stream/varve/columnar"
)

// Formats are the names of the formats, which are also their file extensions.
var Formats = []string{"parquet", "arrow", "csv", "jsonl"}

// maxRowBytes bounds one row of CSV or JSON Lines, in both directions.
const maxRowBytes = 256 << 20

type format struct {
	// start takes a schema in which a timestamp's Unit is a microsecond, or 0 for a nanosecond.
	start func(*os.File, columnar.Schema) (encoder, error)
	read  func(*os.File, *table) error
	text  bool
}

// encoder writes one format. It leaves the file open.
type encoder interface {
	write(rows *columnar.Batch) error
	finish() error
}

var formats = map[string]format{
	"parquet": {start: startParquet, read: readParquet},
	"arrow":   {start: startArrow, read: readArrow},
	"csv":     {start: startCSV, read: readCSV, text: true},
	"jsonl":   {start: startJSONLines, read: readJSONLines, text: true},
}

func formatOf(path string) (format, error) {
	f, known := formats[strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))]
	if !known {
		return f, fmt.Errorf("%s: the name must end in one of .%s", path, strings.Join(Formats, ", ."))
	}
	return f, nil
}

// safely turns a panic into an error, since Arrow panics on bad input and on some failed writes.
func safely(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return do()
}

// heldBytes estimates the memory of columns.
func heldBytes(columns []*columnar.Column) (size int) {
	for _, c := range columns {
		size += 8*(len(c.Ints)+len(c.Floats)) + 16*len(c.Decimals) + 4*len(c.Offsets) + len(c.Data) + heldBytes(c.Children)
	}
	return size
}
