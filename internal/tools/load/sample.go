package load

import (
	"context"

	"github.com/varve-stream/varve/internal/base/record"
)

// A batch of a sample is about as much as a partition decodes at once.
const rowsPerBatch, bytesPerBatch = 2048, 1 << 20

// Sample is the start of a file, as the records that [File] would send to one partition.
type Sample struct {
	Batches     []Batch
	Rows, Bytes int64
	// Whole is false when the file goes on.
	Whole bool
}

// Batch is some records, which hold that many of a file's rows.
type Batch struct {
	Records record.Buffer
	Rows    int64
}

// ReadSample reads a file until it has maxRows rows, or maxBytes of records. It needs no brokers.
func ReadSample(ctx context.Context, request Request, maxRows, maxBytes int64) (Sample, error) {
	sample, batch, batchStart := Sample{Whole: true}, Batch{}, int64(0)
	endBatch := func() {
		if batch.Records.Len() > 0 {
			sample.Batches = append(sample.Batches, batch)
			batch, batchStart = Batch{}, sample.Bytes
		}
	}
	admit := func() bool {
		sample.Whole = sample.Rows < maxRows && sample.Bytes < maxBytes
		if sample.Whole {
			sample.Rows++
			batch.Rows++
		}
		return sample.Whole
	}
	request.Partitions = 1
	err := request.pack(ctx, nil, admit, func(r packed) error {
		batch.Records.Add(record.Out{Key: r.key, Value: r.value})
		sample.Bytes += int64(len(r.key) + len(r.value))
		if batch.Rows >= rowsPerBatch || sample.Bytes-batchStart >= bytesPerBatch {
			endBatch()
		}
		return nil
	})
	endBatch()
	return sample, err
}
