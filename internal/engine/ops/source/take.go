package source

import (
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/op"
)

// taker is how a kind of source adds records to its batch.
type taker interface {
	// takeUsual adds one row for each of as many records, from the first, as need no care. That may be none.
	takeUsual(records []record.In) (taken int)
	// take adds the rows of any record, and may send the batch first.
	take(index int) error
	// isSplit reports whether a record that gave so many rows counts as split among them.
	isSplit(rows int) bool
	send() error
}

// takeRecords turns the partition's current records into batches, and notes which record each row is from.
func takeRecords(at *op.Context, out *op.Batch, t taker) error {
	at.Split = at.Split[:0]
	for i, rows := 0, 0; i < len(at.Records); {
		if rows >= at.EnoughRows {
			at.Records = at.Records[:i]
			break
		}
		most := max(0, min(len(at.Records)-i, at.EnoughRows-rows, op.BatchRows-out.Rows))
		taken := t.takeUsual(at.Records[i : i+most])
		origin := out.Origin
		for index := range int32(taken) {
			origin = append(origin, int32(i)+index)
		}
		out.Origin, i, rows = origin, i+taken, rows+taken
		if taken > 0 && taken == most {
			continue
		}
		if err := t.take(i); err != nil {
			return err
		}
		added := out.Rows - len(out.Origin)
		if t.isSplit(added) {
			at.Split = op.Reach(at.Split, int32(i))
			at.Split[i] = true
		}
		for range added {
			out.Origin = append(out.Origin, int32(i))
		}
		i, rows = i+1, rows+added
	}
	return t.send()
}
