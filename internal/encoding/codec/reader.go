package codec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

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
	// One of these four is in use.
	json    *jsoncodec.Decoder
	decoder Decoder
	batches *arrowipc.Decoder
	plans   map[planKey]*plan

	last    *plan
	indexes []int
	// knowsMessage says that some schema has the message for which it skips others.
	knowsMessage bool
}

// planKey has the topic because the same id may name another schema under another subject.
type planKey struct{ topic, frame string }

// plan is how to read a topic's records that have a frame, or why none can be read.
type plan struct {
	planKey
	decoder Decoder
	err     error
}

// bareDecoder reads the formats string and bytes.
type bareDecoder struct {
	*jsoncodec.Decoder
	// doubtful says that a key is taken for text only because nothing else was said.
	doubtful bool
}

func (b bareDecoder) Decode(value []byte, into *columnar.Batch) error {
	if b.doubtful && looksBinary(value) {
		return fmt.Errorf("%.24q is not text: name its format, such as key_format: long, int or double for Java's serializers, or avro", value)
	}
	return b.DecodeKey(value, into)
}

// looksBinary tells framed keys and Java's numbers from text, although many of them are valid UTF-8.
func looksBinary(key []byte) bool {
	if len(key) == 4 || len(key) == 8 {
		return bytes.IndexByte(key, 0) >= 0 || !utf8.Valid(key)
	}
	return len(key) > 0 && key[0] == 0
}

// NewReader returns a reader of some of the format's columns. For a key it takes them all.
func (f *Format) NewReader(columns columnar.Schema) (r *Reader, err error) {
	r = &Reader{format: f, columns: columns, compressor: compressor{kind: f.spec.Compression}}
	switch {
	case f.framed:
		r.plans, r.last = map[planKey]*plan{}, &plan{}
	case f.schema != nil:
		r.decoder, err = f.schema.NewDecoder(f.schema, columns)
	case f.spec.Type == Arrow:
		r.batches = arrowipc.NewDecoder(columns)
	case f.spec.Type == JSON:
		r.json = jsoncodec.Options{Declared: f.Columns, Decimals: f.spec.Decimals, Arrays: !f.IsKey}.NewDecoder(columns)
	case f.isNumber():
		number := newNumber(f.spec.Type)
		number.unread = len(columns) == 0
		r.decoder = number
	case len(columns) > 0:
		r.decoder = bareDecoder{jsoncodec.NewDecoder(columns), f.assumed && columns[0].Type.Kind != columnar.Bytes}
	}
	return r, err
}

// Read is Decoder.Decode for the format's part, key or value, of a record from a topic.
// An error that is neither an Unavailable nor ErrOtherMessage is the record's fault.
func (r *Reader) Read(ctx context.Context, topic string, in *record.In, into *columnar.Batch) error {
	if r.format.IsKey {
		return r.read(ctx, topic, in.Headers, in.Key, into)
	}
	return r.read(ctx, topic, in.Headers, in.Value, into)
}

// ReadUsual is Read for as many records, from the first, as the format can take at once. That may be none. Each gives one row.
func (r *Reader) ReadUsual(records []record.In, into *columnar.Batch) (taken int) {
	if r.json == nil || r.format.IsKey || r.compressor.kind != "" {
		return 0
	}
	return r.json.DecodeUsual(records, into)
}

// Row is Read for a record of the format's own topic that has no headers.
func (r *Reader) Row(ctx context.Context, data []byte, into *columnar.Batch) error {
	return r.read(ctx, r.format.Topic, nil, data, into)
}

func (r *Reader) read(ctx context.Context, topic string, headers []record.Header, data []byte, into *columnar.Batch) (err error) {
	if r.compressor.kind != "" || len(data) > MaxRecordBytes {
		if data, err = r.compressor.unpack(data); err != nil {
			return err
		}
	}
	switch f := r.format; {
	case r.json != nil:
		r.json.FromDebezium = jsoncodec.IsDebeziums(headers)
		r.json.Unread = r.json.Unread[:0]
		err = r.json.Decode(data, into)
	case r.plans != nil:
		err = r.readFramed(ctx, topic, f.frameIn(headers), data, into)
	case f.schema != nil && f.spec.Framing == "" && f.frameIn(headers) != nil:
		return fmt.Errorf("its header %s names its writer's schema: give the format framing: confluent, or framing: none to ignore that", f.schemaHeader())
	case r.decoder != nil:
		err = r.decoder.Decode(data, into)
	default:
		into.Rows++
	}
	if err != nil {
		return r.format.skipOrRefuse(err)
	}
	return nil
}

// readFramed finds the frame in header, or if that is nil before the data.
func (r *Reader) readFramed(ctx context.Context, topic string, header, data []byte, into *columnar.Batch) error {
	framed := data
	if header != nil {
		framed = header
	}
	// No frame starts another, so one that the bytes start with is their own.
	if size := len(r.last.frame); size == 0 || size > len(framed) || string(framed[:size]) != r.last.frame || topic != r.last.topic {
		if err := r.choosePlan(ctx, topic, framed); err != nil {
			if header != nil {
				err = fmt.Errorf("its header %s: %w", r.format.schemaHeader(), err)
			}
			return err
		}
	}
	if r.last.err != nil {
		return r.last.err
	}
	if header == nil {
		data = data[len(r.last.frame):]
	}
	return r.last.decoder.Decode(data, into)
}

func (r *Reader) choosePlan(ctx context.Context, topic string, framed []byte) error {
	f := r.format
	frame, indexes, err := f.frameOf(framed, r.indexes[:0])
	if err != nil {
		return err
	}
	r.indexes = indexes
	if known := r.plans[planKey{topic, string(frame)}]; known != nil {
		r.last = known
		return nil
	}
	if err := f.Check(); err != nil {
		return Unavailable{err}
	}
	// What the registry lacks makes no plan, since it may have it soon.
	var document Document
	entry, err := f.writersSchema(ctx, topic, frame)
	if err == nil {
		document, err = f.documentOf(ctx, entry)
	}
	if err != nil {
		return fmt.Errorf("schema %s: %w", schemaID(frame), err)
	}
	p := &plan{planKey: planKey{topic, string(frame)}}
	p.decoder, err = r.compile(document)
	if f.spec.SkipOtherMessages && f.schema == nil && !r.knowsMessage {
		err = r.learnMessage(ctx, topic, document, err)
	}
	if IsUnavailable(err) {
		return err
	} else if err != nil {
		p.err = fmt.Errorf("schema %s: %w", schemaID(frame), err)
	}
	if len(r.plans) == maxPlans {
		clear(r.plans)
	}
	r.plans[p.planKey], r.last = p, p
	return nil
}

// learnMessage takes the outcome of compiling a writer's schema, and refuses to skip it for a message that nothing shows to exist.
func (r *Reader) learnMessage(ctx context.Context, topic string, writer Document, outcome error) error {
	if errors.Is(outcome, ErrOtherMessage) {
		if err := r.format.checkMessageExists(ctx, topic, writer); err != nil {
			return err
		}
	} else if outcome != nil {
		return outcome
	}
	r.knowsMessage = true
	clear(r.plans) // those that were refused can now be skipped
	return outcome
}

func (r *Reader) compile(document Document) (Decoder, error) {
	f := r.format
	if document.Indexes = slices.Clone(r.indexes); len(document.Indexes) == 0 {
		document.Message = f.spec.Message
	}
	writer, err := f.parse(document)
	if err == nil {
		err = f.checkMessage(writer)
	}
	if err != nil {
		return nil, err
	}
	return f.newDecoder(writer, r.columns)
}

// Rows reads a record of a format that HasManyRows. The batch is valid until the next call, and as long as data is.
func (r *Reader) Rows(data []byte) (*columnar.Batch, error) {
	data, err := r.compressor.unpack(data)
	if err != nil {
		return nil, err
	}
	return r.batches.Decode(data)
}
