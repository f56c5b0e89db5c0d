package codec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// maxPlans bounds the writers' schemas that a reader remembers.
const maxPlans = 256

// Reader decodes a format's records. It belongs to one goroutine at a time.
type Reader struct {
	format     *Format
	columns    columnar.Schema
	compressor compressor
	// One of these three is in use.
	decoder Decoder
	batches *arrowipc.Decoder
	plans   map[string]*plan // by framing

	last    *plan
	indexes []int
}

// plan is how to read the records that start with a frame, or why none can be read.
type plan struct {
	frame   string
	decoder Decoder
	err     error
}

// bareDecoder reads the formats string and bytes.
type bareDecoder struct{ *jsoncodec.Decoder }

func (b bareDecoder) Decode(value []byte, into *columnar.Batch) error {
	return b.DecodeKey(value, into)
}

// NewReader returns a reader of some of the format's columns. For a key it takes them all.
func (f *Format) NewReader(columns columnar.Schema) (r *Reader, err error) {
	r = &Reader{format: f, columns: columns, compressor: compressor{kind: f.spec.Compression}}
	switch {
	case f.framed:
		r.plans, r.last = map[string]*plan{}, &plan{}
	case f.schema != nil:
		r.decoder, err = f.schema.NewDecoder(f.schema, columns)
	case f.spec.Type == Arrow:
		r.batches = arrowipc.NewDecoder(columns)
	case f.spec.Type == JSON:
		r.decoder = jsoncodec.NewDecoder(columns)
	case len(columns) > 0:
		r.decoder = bareDecoder{jsoncodec.NewDecoder(columns)}
	}
	return r, err
}

// ErrOtherMessage says that a record holds a message that its format skips. It is not bad, and gives no row.
// It is never wrapped.
var ErrOtherMessage = errors.New("it holds another message")

// Read is Decoder.Decode for the format's part, key or value, of a record from a topic.
// An error that is neither an Unavailable nor ErrOtherMessage is the record's fault.
func (r *Reader) Read(ctx context.Context, topic string, in *record.In, into *columnar.Batch) error {
	if r.format.IsKey {
		return r.Row(ctx, in.Key, into)
	}
	return r.Row(ctx, in.Value, into)
}

// Row is Decoder.Decode. An error that is not an Unavailable is the record's fault.
func (r *Reader) Row(ctx context.Context, data []byte, into *columnar.Batch) (err error) {
	if r.compressor.kind != "" || len(data) > MaxRecordBytes {
		if data, err = r.compressor.unpack(data); err != nil {
			return err
		}
	}
	switch {
	case r.decoder != nil:
		return r.decoder.Decode(data, into)
	case r.plans == nil:
		into.Rows++
		return nil
	}
	// No frame starts another, so one that the data starts with is its own.
	if size := len(r.last.frame); size == 0 || size > len(data) || string(data[:size]) != r.last.frame {
		if err := r.choosePlan(ctx, data); err != nil {
			return err
		}
	}
	if r.last.err != nil {
		return r.last.err
	}
	return r.last.decoder.Decode(data[len(r.last.frame):], into)
}

func (r *Reader) choosePlan(ctx context.Context, data []byte) error {
	f := r.format
	frame, indexes, err := f.frameOf(data, r.indexes[:0])
	if err != nil {
		return err
	}
	r.indexes = indexes
	if r.plans[string(frame)] != nil {
		r.last = r.plans[string(frame)]
		return nil
	}
	if err := f.Check(); err != nil {
		return Unavailable{err}
	}
	// An id that the registry lacks is not remembered, since it may be the next to be given out.
	id, _ := framedID(frame)
	entry, err := f.registry.ByID(ctx, id)
	if err != nil {
		return fmt.Errorf("schema %d: %w", id, err)
	}
	p := &plan{frame: string(frame)}
	if p.decoder, err = r.compile(ctx, entry); err != nil {
		p.err = fmt.Errorf("schema %d: %w", id, err)
	}
	if IsUnavailable(err) {
		return p.err
	}
	if len(r.plans) == maxPlans {
		clear(r.plans)
	}
	r.plans[p.frame], r.last = p, p
	return nil
}

func (r *Reader) compile(ctx context.Context, entry Entry) (Decoder, error) {
	writer, err := r.format.writerOf(ctx, entry, slices.Clone(r.indexes))
	if err != nil {
		return nil, err
	}
	return writer.NewDecoder(r.format.schema, r.columns)
}

// writerOf parses the schema that a record's framing names.
func (f *Format) writerOf(ctx context.Context, entry Entry, indexes []int) (Schema, error) {
	document, err := f.documentOf(ctx, entry)
	if err != nil {
		return nil, err
	}
	document.Indexes = indexes
	return f.parse(document)
}

// Rows reads a record of a format that HasManyRows. The batch is valid until the next call, and as long as data is.
func (r *Reader) Rows(data []byte) (*columnar.Batch, error) {
	data, err := r.compressor.unpack(data)
	if err != nil {
		return nil, err
	}
	return r.batches.Decode(data)
}
