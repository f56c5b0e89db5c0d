package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/files/datafile"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// A record of many rows ends at either bound. The bytes are those of its rows as JSON.
const rowsPerRecord, bytesPerRecord = 1000, 64 << 10

// packed is a record to send. Its bytes are valid during the call that receives it.
type packed struct {
	from       Origin
	partition  int32
	key, value []byte
}

// packer turns a file's rows, as JSON, into records in a source's formats.
type packer struct {
	source plan.NodeInfo
	// placing is the source's partitioned_by, and key the record's key, which may be the same.
	placing, key, value *codec.Transcoder
	partitions, turn    int32
	asJava              kgo.TopicPartitioner
	held                map[int32]*heldRows
	each                func(packed) error
	// changes is nil unless the source is a table.
	changes *changeKeys
}

type heldRows struct {
	*columnar.Batch
	from  Origin
	bytes int
}

// pack calls each with the records of the file's rows, up to the first that admit turns away.
func (r Request) pack(ctx context.Context, progress func(read, total int64), admit func() bool, each func(packed) error) error {
	p, err := newPacker(ctx, r.Source, r.Partitions, each)
	if err != nil {
		return err
	}
	var last datafile.Place
	err = datafile.ReadRows(ctx, r.Path, r.Source.Columns, progress, func(at datafile.Place, row []byte) error {
		if !admit() {
			return datafile.ErrEnough
		}
		last = at
		return p.addRows(at, row)
	})
	if errors.As(err, new(unfit)) {
		err = fmt.Errorf("%s: %w. The row cannot be written as %s: correct it, or remove it", last, err, r.Source.Formats.Value.Type())
	}
	return cmp.Or(err, p.finish())
}

func newPacker(ctx context.Context, source plan.NodeInfo, partitions int32, each func(packed) error) (p *packer, err error) {
	p = &packer{source: source, partitions: partitions, turn: -1, asJava: kgo.StickyKeyPartitioner(nil).ForTopic(""), held: map[int32]*heldRows{}, each: each}
	if p.value, err = source.Formats.Value.NewTranscoder(ctx); err != nil {
		return nil, err
	}
	key := source.Formats.Key
	if source.UpdateKey != nil {
		if p.changes, key, err = newChangeKeys(source); err != nil {
			return nil, err
		}
	}
	if key != nil {
		if p.key, err = key.NewTranscoder(ctx); err != nil {
			return nil, err
		}
		if names := key.Columns.Names(); len(source.PartitionedBy) == 0 || slices.Equal(slices.Sorted(slices.Values(names)), source.PartitionedBy) {
			p.placing = p.key
		}
	}
	if p.placing != nil || len(source.PartitionedBy) == 0 {
		return p, nil
	}
	placing := codec.Part{IsKey: true}
	for _, name := range source.PartitionedBy {
		at := source.Columns.Index(name)
		if at < 0 {
			return nil, fmt.Errorf("source %q is partitioned by %s, which a file does not hold: send its records with a Kafka producer", source.Name, name)
		}
		placing.Columns = append(placing.Columns, source.Columns[at])
	}
	format, err := codec.Resolve(codec.Environment{}, codec.Spec{}, placing)
	if err == nil {
		p.placing, err = format.NewTranscoder(ctx)
	}
	return p, err
}

// unfit is a row that the source's format cannot hold.
type unfit struct{ error }

// addRows takes an array of rows apart, unless it can go as it is: its rows may belong to different keys.
func (p *packer) addRows(at datafile.Place, value []byte) error {
	array := bytes.TrimSpace(value)
	if !bytes.HasPrefix(array, []byte("[")) || p.placing == nil && p.source.Formats.Value.Type() == "json" || !json.Valid(array) {
		return p.add(at, value)
	}
	rows := textfile.SplitJSON(array)
	if slices.ContainsFunc(rows, func(row []byte) bool { return row[0] != '{' }) {
		return p.add(at, value) // it is one bad record
	}
	for _, row := range rows {
		if err := p.add(at, row); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) add(at datafile.Place, row []byte) (err error) {
	if p.changes != nil {
		return p.addChange(at, row)
	}
	r := packed{from: Origin{Place: at}}
	if p.placing == nil {
		p.turn = (p.turn + 1) % p.partitions
		r.partition = p.turn
	} else if r.key, _ = p.placing.FromJSON(row); r.key != nil { // judging a bad record is left to the job
		r.partition = p.hash(r.key)
	}
	if p.key != nil {
		if r.key, err = p.key.FromJSON(row); err != nil {
			return unfit{err}
		}
	}
	return p.addValue(r, row)
}

func (p *packer) hash(key []byte) int32 {
	return int32(p.asJava.Partition(&kgo.Record{Key: key}, int(p.partitions)))
}

func (p *packer) addValue(r packed, row []byte) (err error) {
	if p.source.Formats.Value.HasManyRows() {
		return p.hold(r, row)
	}
	if r.value, err = p.value.FromJSON(row); err != nil {
		return unfit{err}
	}
	return p.each(r)
}

func (p *packer) hold(r packed, row []byte) error {
	held := p.held[r.partition]
	if held == nil {
		held = &heldRows{Batch: columnar.NewBatch(p.source.Formats.Value.Columns)}
		p.held[r.partition] = held
	}
	if held.Rows == 0 {
		held.from = r.from
	}
	held.from.last = r.from.Number
	if err := p.value.Decode(row, held.Batch); err != nil {
		return unfit{err}
	}
	if p.key == nil {
		r.key = nil
	}
	held.bytes += len(row)
	if p.key == nil && held.Rows < rowsPerRecord && held.bytes < bytesPerRecord {
		return nil
	}
	return p.release(r, held)
}

func (p *packer) release(r packed, held *heldRows) (err error) {
	if held.Rows == 0 {
		return nil
	}
	if r.value, err = p.value.Rows(held.Batch); err != nil {
		return err
	}
	r.from = held.from
	held.Truncate(0)
	held.bytes = 0
	return p.each(r)
}

// finish sends the rows that are still held.
func (p *packer) finish() error {
	for partition, held := range p.held {
		if err := p.release(packed{partition: partition}, held); err != nil {
			return err
		}
	}
	return nil
}
