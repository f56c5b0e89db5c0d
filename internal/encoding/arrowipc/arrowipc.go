// Package arrowipc reads and writes batches as Arrow IPC streams.
//
// Arrow's own reader trusts its input, so this package goes from bytes to columns itself. Inside
// it, bad input unwinds the stack through refuse, and each entry point turns that into an error.
package arrowipc

import (
	"errors"
	"fmt"
	"math"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// The limits of internal/encoding/codec, which imports this package.
const (
	maxRecordBytes = 64 << 20
	maxDepth       = 32
	maxColumns     = 50_000
)

// A topic may mix several writers' schemas, but not so many that their plans fill memory.
const (
	maxCachedSchemas     = 16
	maxCachedSchemaBytes = 1 << 20
)

// limits bound what one stream may become.
type limits struct{ rows, values, bytes, depth, columns int }

var recordLimits = limits{cell.MaxPerRecord, cell.MaxPerRecord, maxRecordBytes, maxDepth, maxColumns}

// storedLimits admit whatever Append can fit in size bytes, where each value takes a bit or more.
func storedLimits(size int) limits {
	return limits{math.MaxInt32, cell.MaxPerRecord + 16*size, maxRecordBytes + size, 8 * maxDepth, maxColumns + size/16}
}

// Decoder reads records that are each one stream, or one file. It belongs to one goroutine at a time.
type Decoder struct {
	reader
	columns     columnar.Schema
	plans       map[string]*streamPlan // By the bytes of the schema message.
	cachedBytes int
}

// NewDecoder returns a decoder of the given columns, which it finds by name. Those that a stream lacks are null.
func NewDecoder(columns columnar.Schema) *Decoder {
	return &Decoder{
		reader:  reader{limits: recordLimits, batch: columnar.NewBatch(columns)},
		columns: columns, plans: map[string]*streamPlan{},
	}
}

// Decode returns all the rows of value, or none. The batch is valid until the next call.
// It may share value's memory, so it is read-only: copy it rather than truncate and refill it.
func (d *Decoder) Decode(value []byte) (batch *columnar.Batch, err error) {
	defer d.catch(&err)
	d.reset()
	if len(value) > maxRecordBytes {
		refuseSize(maxRecordBytes)
	}
	stream, first := openStream(value)
	plan := d.plans[string(first.metadata)]
	if plan == nil {
		plan = d.compile(parseSchema(first.header, d.limits), d.columns)
		d.cachedBytes += len(first.metadata)
		if d.cachedBytes > maxCachedSchemaBytes || len(d.plans) == maxCachedSchemas {
			clear(d.plans)
			d.cachedBytes = len(first.metadata)
		}
		d.plans[string(first.metadata)] = plan
	}
	d.readBatches(&stream, plan)
	return d.batch, nil
}

// Columns returns the columns that a stream holds. It reads only the schema.
func Columns(value []byte) (columns columnar.Schema, err error) {
	r := reader{limits: recordLimits}
	defer r.catch(&err)
	_, first := openStream(value)
	source := parseSchema(first.header, r.limits)
	found := r.naturalColumns(source)
	r.compile(source, found) // It refuses a repeated name.
	return found, nil
}

// Read returns the rows of the stream that fills data, in memory of their own. It takes back
// whatever AppendStored wrote: any size, strings that are not UTF-8, and decimals past their precision.
func Read(data []byte) (batch *columnar.Batch, err error) {
	r := reader{limits: storedLimits(len(data)), stored: true}
	defer r.catch(&err)
	stream, first := openStream(data)
	source := parseSchema(first.header, r.limits)
	columns := r.naturalColumns(source)
	if r.readBatches(&stream, r.compile(source, columns)) == 0 {
		refuse("it holds no record batch")
	}
	return withReplaced(r.batch, join), nil
}

type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func refuseSize(limit int) {
	refuse("it is larger than %d MiB, or expands past that: split it into several records", limit>>20)
}

func check(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

// errInternal marks a panic that no check foresaw.
var errInternal = errors.New("unexpected fault")

func (r *reader) catch(err *error) {
	switch cause := recover().(type) {
	case nil:
		return
	case refusal:
		*err = cause.error
	default:
		*err = fmt.Errorf("%w: %v", errInternal, cause)
	}
	if path := r.at.path(); path != "" {
		*err = fmt.Errorf("column %.200q: %w", path, *err)
	}
	*err = fmt.Errorf("read Arrow stream: %w", *err)
}
