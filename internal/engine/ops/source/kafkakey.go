package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

const declareKey = "declare the Kafka key with key_columns and key_format"

// kafkaKey reads the keys of a source of changes.
type kafkaKey struct {
	row *columnar.Batch
	// declared is nil if the source has not said how they are spelt.
	declared *codec.Reader
	// plain reads times as the values spell them, and asSinks as text.
	plain, asSinks *plainKeys
	// framed is nil unless the values have a registry's framing, and java, by size, is empty unless the key is one integer.
	framedFormat *codec.Format
	framed       *codec.Reader
	java         map[int]*codec.Reader
}

func newKafkaKey(r *records) (_ *kafkaKey, err error) {
	s, k := &r.source, &kafkaKey{java: map[int]*codec.Reader{}}
	columns := r.key
	if s.resolved.Key != nil {
		columns = s.resolved.Key.Columns
	}
	k.row = columnar.NewBatch(columns)
	if !s.KeyFormat.IsZero() {
		k.declared, err = s.resolved.Key.NewReader(columns)
		return k, err
	}
	k.plain, k.asSinks = newPlainKeys(columns, s.Format.Decimals), newPlainKeys(op.HeldSchema(columns), "")
	if k.framedFormat = s.resolved.Value.FramedKey(columns); k.framedFormat != nil {
		if k.framed, err = k.framedFormat.NewReader(columns); err != nil {
			return nil, err
		}
	}
	if kind := columns[0].Type.Kind; len(columns) > 1 || kind != columnar.Int64 && kind != columnar.Int32 {
		return k, nil
	}
	for size, name := range map[int]string{4: codec.Int, 8: codec.Long} {
		format, err := codec.Resolve(codec.Environment{}, codec.Spec{Type: name}, codec.Part{IsKey: true, Columns: columns})
		if err == nil {
			k.java[size], err = format.NewReader(columns)
		}
		if err != nil {
			return nil, err
		}
	}
	return k, nil
}

// readKafkaKey returns one row, which is valid until the next call.
func (o *recordsOperator) readKafkaKey(r *record.In) (*columnar.Batch, error) {
	if r.Key == nil {
		return nil, errors.New("its Kafka key is null")
	}
	if err := o.learnKeySpelling(); err != nil {
		return nil, err
	}
	spelling := o.Tracker.Clock(o.Topic).Keys
	if spelling == foreignKeys && o.kafkaKey.declared == nil && len(o.fromKey) == 0 {
		return nil, fmt.Errorf("the Kafka keys of this partition are not their rows' (%s): correct primary_key, or %s", strings.Join(o.keyNames, ", "), declareKey)
	}
	if err := o.decodeKafkaKey(r, spelling); err != nil {
		return nil, fmt.Errorf("its Kafka key: %w", err)
	}
	return o.kafkaKey.row, nil
}

func (o *recordsOperator) decodeKafkaKey(r *record.In, spelling keySpelling) error {
	k := o.kafkaKey
	k.row.Truncate(0)
	reader, java := k.declared, k.java[len(r.Key)]
	switch {
	case reader != nil || spelling == literalKeys:
	case spelling == javaKeys && java != nil:
		reader = java
	case k.framed != nil && k.framedFormat.HasFrame(r):
		reader = k.framed
	case java != nil && (r.Key[0] == 0 || r.Key[0] == 0xff):
		reader = java
	}
	if reader != nil {
		return reader.Read(o.Ctx(), o.Topic, r, k.row)
	}
	if object, ok := structAsJSON(r.Key, k.row.Schema); ok && spelling != literalKeys {
		return k.plain.decoder.Decode(object, k.row)
	}
	err := k.plain.decode(r.Key, spelling, k.row)
	if err != nil && k.asSinks.decode(r.Key, spelling, k.row) == nil {
		return nil
	}
	return err
}

// structAsJSON reads Struct{a=1,b=2}, which is what Connect's StringConverter makes of Debezium's keys.
func structAsJSON(key []byte, columns columnar.Schema) ([]byte, bool) {
	if !bytes.HasPrefix(key, []byte("Struct{")) || key[len(key)-1] != '}' {
		return nil, false
	}
	fields, name := map[string]string{}, ""
	for part := range strings.SplitSeq(string(key[len("Struct{"):len(key)-1]), ",") {
		if before, value, found := strings.Cut(part, "="); found && columns.Index(before) >= 0 {
			name = before
			fields[name] = value
		} else {
			fields[name] += "," + part
		}
	}
	object, err := json.Marshal(fields)
	return object, err == nil
}

// learnKeySpelling compares the latest row with its record's key. It fails only while the registry is out.
func (o *recordsOperator) learnKeySpelling() error {
	k, row := o.kafkaKey, o.example-1
	if row < 0 || k.declared != nil || len(o.fromKey) > 0 || o.Records[o.batch.Origin[row]].Key == nil {
		o.example = 0
		return nil
	}
	r, clock := &o.Records[o.batch.Origin[row]], o.Tracker.Clock(o.Topic)
	found := foreignKeys
	// What has fitted so far comes first, since many a key fits several spellings.
	for _, spelling := range [...]keySpelling{clock.Keys, usualKeys, literalKeys, javaKeys} {
		if spelling == foreignKeys {
			continue
		}
		err := o.decodeKafkaKey(r, spelling)
		if codec.IsUnavailable(err) {
			return err
		}
		if err == nil && o.isKeyOf(row) {
			found = spelling
			break
		}
	}
	clock.Keys, o.example = found, 0
	return nil
}

// isKeyOf reports whether the Kafka key that was last read is that of a row of the batch.
func (o *recordsOperator) isKeyOf(row int) bool {
	key := o.kafkaKey.row
	for i, f := range key.Schema {
		if !keyed.SameRow(key.Columns[i:i+1], 0, []*columnar.Column{o.batch.Column(f.Name)}, row) {
			return false
		}
	}
	return true
}
