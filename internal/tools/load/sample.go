package load

import (
	"context"
	"errors"
	"fmt"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/files/datafile"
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
	var (
		sample              Sample
		batch               Batch
		batchStart          int64
		errEnough, lastLine = errors.New("the sample is full"), 0
	)
	endBatch := func() {
		if batch.Records.Len() > 0 {
			sample.Batches, batch, batchStart = append(sample.Batches, batch), Batch{}, sample.Bytes
		}
	}
	packer, err := newPacker(ctx, request.Source, 1, func(r packed) error {
		batch.Records.Add(record.Out{Key: r.key, Value: r.value})
		if sample.Bytes += int64(len(r.key) + len(r.value)); batch.Rows >= rowsPerBatch || sample.Bytes-batchStart >= bytesPerBatch {
			endBatch()
		}
		return nil
	})
	if err != nil {
		return Sample{}, err
	}
	err = datafile.Read(ctx, request.Path, request.Source.Columns, func(line int, row []byte) error {
		if sample.Rows >= maxRows || sample.Bytes >= maxBytes {
			return errEnough
		}
		sample.Rows, batch.Rows, lastLine = sample.Rows+1, batch.Rows+1, line
		return request.explain(line, packer.add(line, row))
	})
	if sample.Whole = err == nil; sample.Whole || errors.Is(err, errEnough) {
		err = packer.finish(lastLine)
	}
	endBatch()
	return sample, err
}

// explain says where a row is that the source's format cannot hold.
func (r Request) explain(line int, err error) error {
	if errors.As(err, new(unfit)) {
		return fmt.Errorf("%s, line %d: %w. The row cannot be written as %s: correct it, or remove it", r.Path, line, err, r.Source.Formats.Value.Type())
	}
	return err
}
