package load

import (
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/columnar/jsoncodec"
	"github.com/varve-stream/varve/internal/dataflow"
)

// keyer makes a record's key from the source's partitioned_by columns.
type keyer struct {
	decoder *jsoncodec.Decoder
	row     *columnar.Batch
	key     []byte
}

func newKeyer(source dataflow.NodeInfo) (*keyer, error) {
	var schema columnar.Schema
	for _, name := range source.PartitionedBy {
		at := source.Columns.Index(name)
		if at < 0 {
			return nil, fmt.Errorf("source %q is partitioned by %s, which a file does not hold: send its records with a Kafka producer", source.Name, name)
		}
		schema = append(schema, source.Columns[at])
	}
	// The buffer is never nil, since an empty key is not a null one.
	return &keyer{decoder: jsoncodec.NewDecoder(schema), row: columnar.NewBatch(schema), key: []byte{}}, nil
}

// of returns a key that is valid until the next call. It is nil when it is
// null or cannot be decoded: judging a bad record is left to the job.
func (k *keyer) of(value []byte) []byte {
	k.row.Truncate(0)
	if len(k.row.Columns) == 0 || k.decoder.Decode(value, k.row) != nil {
		return nil
	}
	var isNull bool
	if k.key, isNull = jsoncodec.AppendKey(k.key[:0], k.row.Columns, 0); isNull {
		return nil
	}
	return k.key
}
