package keyed

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/state/spill"
)

// maxSlices bounds the files that are open for one split.
const maxSlices = 256

// Route sets parts[i] to the part that takes row i of a table, or to -1 for none.
// The rows start with the table's key columns, and end with the one that marks tombstones. They are valid during the call.
type Route func(table string, rows *columnar.Batch, keyColumns int, parts []int32) error

// Split deals the rows of a node's stored bytes among some writers, each of which gets them in order.
// Where a route depends on more than a table's key, merge the bytes from their base first.
func Split(ctx context.Context, stream func(each func([]byte) error) error, route Route, to []io.Writer) error {
	var (
		chunks  chunkStream
		parts   []int32
		encoded []byte
	)
	chosen := make([][]int32, len(to))
	deal := func(c chunk) (err error) {
		parts = extend(parts, c.rows.Rows)
		if err := route(c.table, c.rows, c.keyColumns, parts[:c.rows.Rows]); err != nil {
			return err
		}
		for row, part := range parts[:c.rows.Rows] {
			if part >= 0 {
				chosen[part] = append(chosen[part], int32(row))
			}
		}
		piece := chunk{c.table, c.keyColumns, columnar.NewBatch(c.rows.Schema)}
		for part, rows := range chosen {
			chosen[part] = rows[:0]
			if len(rows) == 0 {
				continue
			}
			piece.rows.Truncate(0)
			piece.rows.AppendRows(c.rows, rows)
			if encoded, err = piece.append(encoded[:0]); err != nil {
				return err
			}
			if _, err := to[part].Write(encoded); err != nil {
				return err
			}
		}
		return nil
	}
	if err := stream(func(data []byte) error { return chunks.feed(ctx, data, deal) }); err != nil {
		return err
	}
	return chunks.end()
}

// Slices calls each with stored bytes in slices of about the given size once read, each of which has all the rows of
// some owners. Owner names a table's owner columns, and with none its rows are all in one slice. If it is nil,
// each key is an owner. The slices wait in dir, and from is closed.
func Slices(ctx context.Context, from *spill.Spool, dir string, sliceBytes int64, owner func(table string) []string, each func(*spill.Spool) error) error {
	defer from.Close()
	size, err := plainSize(ctx, from)
	if err != nil {
		return err
	}
	count := min(maxSlices, 1+size/max(1, sliceBytes))
	if count == 1 {
		return each(from)
	}
	pieces, writers := make([]*spill.Spool, count), make([]io.Writer, count)
	for i := range pieces {
		pieces[i] = spill.NewSpool(dir)
		writers[i] = pieces[i]
		defer pieces[i].Close()
	}
	var spelt []byte
	byHash := func(table string, rows *columnar.Batch, keyColumns int, parts []int32) (err error) {
		columns := rows.Columns[:keyColumns]
		if owner != nil {
			if columns, err = ownerColumns(table, rows, owner(table)); err != nil {
				return err
			}
		}
		for row := range parts {
			spelt = AppendKey(spelt[:0], columns, row)
			parts[row] = int32(int64(sliceHash(spelt)) * count >> 32)
		}
		return nil
	}
	if err := Split(ctx, from.Each, byHash, writers); err != nil {
		return err
	}
	from.Close()
	for _, piece := range pieces {
		if err := each(piece); err != nil {
			return err
		}
		piece.Close()
	}
	return nil
}

func plainSize(ctx context.Context, of *spill.Spool) (size int64, err error) {
	var chunks chunkStream
	err = of.Each(func(data []byte) error {
		return chunks.feedBodies(ctx, data, func(body []byte) error { size += plainBytes(body); return nil })
	})
	return size, err
}

func ownerColumns(table string, rows *columnar.Batch, names []string) (columns []*columnar.Column, err error) {
	for _, name := range names {
		column := rows.Column(name)
		if column == nil && name == PartField.Name {
			column = nullParts(rows.Rows)
		}
		if column == nil {
			return nil, fmt.Errorf("%w: table %q has no column %q", frame.ErrCorrupt, table, name)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// mergeSliceBytes is how much of a large merge is in memory at once.
const mergeSliceBytes = 4 << 20

// MergeLarge is Merge for bytes that may not fit in memory, unless dir is empty. It closes from.
func MergeLarge(ctx context.Context, from *spill.Spool, dir string, fromBase bool, to io.Writer) error {
	sliceBytes := int64(mergeSliceBytes)
	if dir == "" {
		sliceBytes = math.MaxInt64
	}
	return Slices(ctx, from, dir, sliceBytes, nil, func(slice *spill.Spool) error {
		data, err := slice.Bytes()
		if err == nil {
			data, err = Merge(data, fromBase)
		}
		if err == nil {
			_, err = to.Write(data)
		}
		return err
	})
}
