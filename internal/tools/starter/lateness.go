package starter

import (
	"fmt"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

// eventTime spells a source's event_time with the lateness that the sample needs. It states
// none below the default, since that would only let rows be left out.
func eventTime(column columnar.Field, values [][]byte) string {
	name, behind := quoted(column.Name), disorder(column, values)
	switch {
	case behind > eventtime.DefaultLateness:
		return fmt.Sprintf("{column: %s, lateness: %s}  # the sample is up to %v out of order; later rows are set aside", name, eventtime.SpellLateness(behind), behind)
	case behind > 0:
		return fmt.Sprintf("{column: %s}  # the sample is up to %v out of order, which the default lateness of %v covers", name, behind, eventtime.DefaultLateness)
	}
	return fmt.Sprintf("{column: %s}  # the sample is in order, so the default lateness of %v will do", name, eventtime.DefaultLateness)
}

// disorder is the furthest that a row's time is behind an earlier row's.
func disorder(column columnar.Field, values [][]byte) (most time.Duration) {
	batch := columnar.NewBatch(columnar.Schema{column})
	decoder := jsoncodec.NewDecoder(batch.Schema)
	for _, value := range values {
		_ = decoder.Decode(value, batch) // a row that cannot be read has no time to be late by
	}
	var newest time.Time
	for row, nanos := range batch.Columns[0].Ints {
		switch t := time.Unix(0, nanos); {
		case batch.Columns[0].IsNull(row):
		case t.After(newest):
			newest = t
		default:
			most = max(most, newest.Sub(t))
		}
	}
	return most
}
