package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var errUnheededTombstone = errors.New("it is a tombstone, which deletes its key's row, and the source would count that row for ever: " +
	"give the source changes: upsert and a primary_key, or changes: none if the deleted rows should count")

// isOfEvent tells the columns of a source that reads change events as they are, to which a tombstone adds nothing.
// An op, or a before or after that is no row, could be any table's.
func isOfEvent(f columnar.Field) bool {
	return f.Name == "__op" || f.Name == deletedField.Name || (f.Name == "before" || f.Name == "after") && f.Type.Kind == columnar.Struct
}

// keySpelling is what a partition's rows have shown of how its Kafka keys spell a table's key.
type keySpelling = uint8

// The values are stored.
const (
	// usualKeys are text, or JSON where they look like it.
	usualKeys keySpelling = iota
	// literalKeys are text, even where they look like JSON.
	literalKeys
	// foreignKeys are something other than the table's key.
	foreignKeys
	// javaKeys are integers of four or eight bytes. Only a source of changes learns that.
	javaKeys
)

// plainKeys reads a key that has no declared format: text, a JSON string or array, or an object of the key's columns.
type plainKeys struct {
	decoder *jsoncodec.Decoder
	scratch *columnar.Batch
	// A key of bytes, a list or a struct has only one spelling.
	mayBeJSON bool
}

func newPlainKeys(key columnar.Schema, decimals string) *plainKeys {
	first := key[0].Type
	return &plainKeys{jsoncodec.Options{Decimals: decimals}.NewDecoder(key), columnar.NewBatch(key), len(key) > 1 || first.Kind != columnar.Bytes && len(first.Fields) == 0}
}

func (k *plainKeys) decode(key []byte, spelling keySpelling, into *columnar.Batch) error {
	var text string
	switch trimmed := bytes.TrimSpace(key); {
	case spelling == literalKeys || !k.mayBeJSON:
	case bytes.HasPrefix(key, []byte{0}):
		return errors.New("it is binary, as a schema registry's keys and Java's numbers are: declare the source's key_format, such as avro, long or int")
	case !json.Valid(trimmed):
	case trimmed[0] == '{':
		return k.decoder.Decode(trimmed, into)
	case trimmed[0] == '"' && json.Unmarshal(trimmed, &text) == nil:
		key = []byte(text)
	}
	return k.decoder.DecodeKey(key, into)
}

// learnKeySpelling compares the last row of a batch with its record's key.
func (s *sourceOperator) learnKeySpelling(out *op.Batch) {
	k, last := s.plainKeys, out.Rows-1
	key, columns := s.Records[out.Origin[last]].Key, op.Pick(&out.Batch, k.scratch.Schema.Names())
	if key == nil || s.IsSplit(out.Origin[last]) || slices.ContainsFunc(columns, func(c *columnar.Column) bool { return c == nil || c.IsNull(last) }) {
		return
	}
	clock := s.Tracker.Clock(s.Topic)
	for _, clock.Keys = range []keySpelling{usualKeys, literalKeys} {
		k.scratch.Truncate(0)
		if k.decode(key, clock.Keys, k.scratch) == nil && keyed.SameRow(k.scratch.Columns, 0, columns, last) {
			return
		}
	}
	clock.Keys = foreignKeys
}

// decodeTombstoneKey refuses a key that could delete nothing.
func (s *sourceOperator) decodeTombstoneKey(r *record.In) (err error) {
	const wayOut = "declare the Kafka key with key_columns and key_format"
	columns := strings.Join(s.key.Schema.Names(), ", ")
	switch spelling := s.Tracker.Clock(s.Topic).Keys; {
	case s.plainKeys == nil:
		err = s.keys.Read(s.Ctx(), s.Topic, r, s.key)
	case spelling == foreignKeys:
		return fmt.Errorf("the keys of this partition's records are not their rows' (%s), so the tombstone would delete nothing: %s", columns, wayOut)
	default:
		err = s.plainKeys.decode(r.Key, spelling, s.key)
	}
	if err != nil {
		return fmt.Errorf("its key: %w", err)
	}
	if !slices.ContainsFunc(s.key.Columns, func(c *columnar.Column) bool { return !c.IsNull(0) }) {
		return fmt.Errorf("the tombstone's key %.100q holds none of (%s), so it would delete nothing: %s", r.Key, columns, wayOut)
	}
	return nil
}
