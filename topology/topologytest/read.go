package topologytest

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/encoding/rowtype"
	"github.com/varve-stream/varve/topology"
)

// Record is a Kafka record. A nil Value is a tombstone.
type Record struct {
	Key, Value []byte
	Headers    []topology.Header
	// Timestamp, when it is sent as zero, is the driver's wall clock.
	Timestamp time.Time
}

// Records commits, and returns every record written to a topic so far.
func (d *Driver) Records(topic string) (records []Record) {
	d.t.Helper()
	if !slices.Contains(d.plan.Outputs, topic) {
		d.t.Fatalf("the job does not write topic %q: it writes %q", topic, d.plan.Outputs)
	}
	d.Commit()
	for _, out := range d.output[topic] {
		r := Record{Key: out.Key, Value: out.Value}
		if out.TimestampMs != 0 {
			r.Timestamp = time.UnixMilli(out.TimestampMs)
		}
		for _, h := range out.Headers {
			r.Headers = append(r.Headers, topology.Header(h))
		}
		records = append(records, r)
	}
	return records
}

// Output commits, and returns every row written to a topic so far, without its tombstones.
func Output[T any](d *Driver, topic string) []T {
	d.t.Helper()
	return rowsIn[T](d, topic, d.Records(topic))
}

func rowsIn[T any](d *Driver, topic string, records []Record) []T {
	d.t.Helper()
	rowType, err := rowtype.Of(reflect.TypeFor[T](), "value")
	d.must(err)
	batch, decoder, format := columnar.NewBatch(rowType.Schema), jsoncodec.NewDecoder(rowType.Schema), d.plan.FormatsOf(topic).Value
	printer, err := format.NewPrinter()
	d.must(err)
	for _, r := range records {
		if r.Value == nil {
			continue
		}
		if printer != nil {
			r.Value, err = printer.Print(d.t.Context(), r.Value)
			d.must(err)
		}
		rows := []json.RawMessage{r.Value}
		if printer != nil && format.HasManyRows() {
			rows = nil
			d.must(json.Unmarshal(r.Value, &rows))
		}
		for _, row := range rows {
			d.must(decoder.Decode(row, batch))
		}
	}
	return appendRows[T](d, nil, batch)
}

// State commits, and returns a node's state in no particular order. For a node
// made with topology.PerKey, name picks one of its states; otherwise it is empty.
//
// T may have the key's columns and the value's: a struct's fields, or "value". A
// map's entries have their own keys in "__entry".
func State[T any](d *Driver, node, name string) (rows []T) {
	d.t.Helper()
	d.Commit()
	d.must(d.flow.Dump(node, func(batch *columnar.Batch) error {
		if state := batch.Column("__state"); state == nil || string(state.Bytes(0)) == name {
			rows = appendRows(d, rows, batch)
		}
		return nil
	}))
	return rows
}

func appendRows[T any](d *Driver, rows []T, batch *columnar.Batch) []T {
	d.t.Helper()
	rows, err := rowtype.Append(rows, batch)
	d.must(err)
	return rows
}

// Table commits, and returns what a consumer of a keyed topic holds: each key's last row, unless a tombstone followed it.
// The rows are in the order of their last records.
func Table[T any](d *Driver, topic string) []T {
	d.t.Helper()
	records, last := d.Records(topic), map[string]int{}
	for i, r := range records {
		last[string(r.Key)] = i
	}
	var held []Record
	for _, i := range slices.Sorted(maps.Values(last)) {
		held = append(held, records[i])
	}
	return rowsIn[T](d, topic, held)
}
