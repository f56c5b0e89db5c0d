package load

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/files/datafile"
)

// changeKeys finds the keys in the lines for a source of changes.
type changeKeys struct {
	decoder *jsoncodec.Decoder
	key     columnar.Schema
	// line has the key's columns and __deleted, or op, before and after.
	line *columnar.Batch
}

// newChangeKeys also returns the format of the records' keys.
func newChangeKeys(source plan.NodeInfo) (_ *changeKeys, format *codec.Format, err error) {
	var key columnar.Schema
	for _, name := range source.UpdateKey {
		key = append(key, source.Columns[source.Columns.Index(name)])
	}
	if format = source.Formats.Key; format == nil {
		if format, err = codec.Resolve(codec.Environment{}, codec.Spec{}, codec.Part{IsKey: true, Columns: key}); err != nil {
			return nil, nil, err
		}
	}
	key = op.NamesIn(key, format.Columns).Of(source.Columns)
	read := append(slices.Clip(key), columnar.Field{Name: "__deleted", Type: op.StringType})
	if image := (columnar.Type{Kind: columnar.Struct, Fields: key}); source.Formats.Value.HoldsEvents {
		read = columnar.Schema{{Name: "op", Type: op.StringType}, {Name: "before", Type: image}, {Name: "after", Type: image}}
	}
	return &changeKeys{source.Formats.Value.NewJSONDecoder(read), key, columnar.NewBatch(read)}, format, nil
}

// keyOf makes a row of a key's columns. It returns nil if all are null.
func (c *changeKeys) keyOf(key []*columnar.Column) *columnar.Batch {
	if !slices.ContainsFunc(key, func(column *columnar.Column) bool { return !column.IsNull(0) }) {
		return nil
	}
	return &columnar.Batch{Schema: c.key, Columns: key, Rows: 1}
}

// addChange sends a line under its row's key. One that has none goes as it is, for the job to judge.
func (p *packer) addChange(at datafile.Place, line []byte) error {
	c, value := p.changes, p.source.Formats.Value
	c.line.Truncate(0)
	if c.decoder.Decode(line, c.line) != nil {
		return p.addUnder(at, nil, line)
	}
	if last := len(c.line.Columns) - 1; !value.HoldsEvents {
		key := c.keyOf(c.line.Columns[:last])
		if key != nil && value.Type() != codec.JSON && strings.EqualFold(string(c.line.Columns[last].Bytes(0)), "true") {
			line = nil // other formats have no room for the mark
		}
		return p.addUnder(at, key, line)
	}
	operation, before, after := string(c.line.Columns[0].Bytes(0)), c.keyOf(c.line.Columns[1].Children), c.keyOf(c.line.Columns[2].Children)
	if operation == "d" || after == nil {
		return p.addUnder(at, before, line)
	}
	if operation == "u" && before != nil && p.partitionOf(before) != p.partitionOf(after) {
		// Each key's partition must hear of a change of key.
		if err := p.addUnder(at, before, nil); err != nil {
			return err
		}
		line = withoutBefore(line)
	}
	return p.addUnder(at, after, line)
}

func (p *packer) partitionOf(key *columnar.Batch) int32 {
	spelt, _ := p.placing.FromRow(key) // addUnder reports a key that cannot be written
	if spelt == nil {
		return 0
	}
	return p.hash(spelt)
}

// addUnder takes nil for a tombstone's line.
func (p *packer) addUnder(at datafile.Place, key *columnar.Batch, line []byte) (err error) {
	r := packed{from: Origin{Place: at}}
	if key != nil {
		r.partition = p.partitionOf(key)
		if r.key, err = p.key.FromRow(key); err != nil {
			return unfit{err}
		}
	}
	if line == nil {
		return p.each(r)
	}
	return p.addValue(r, line)
}

// withoutBefore takes an event, in Connect's envelope or not.
func withoutBefore(event []byte) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(event, &fields) != nil {
		return event
	}
	if payload := fields["payload"]; fields["op"] == nil && payload != nil {
		fields["payload"] = withoutBefore(payload)
	}
	delete(fields, "before")
	event, _ = json.Marshal(fields) // its parts have just been read
	return event
}
