package starter

import (
	"fmt"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

// eventTime spells a source's event_time with the lateness that the sample needs, or returns "" if no column
// can be one. It states no lateness below the default, since that would only let rows be left out.
func eventTime(columns columnar.Schema, values [][]byte) string {
	for _, column := range columns {
		if column.Type.Kind != columnar.Timestamp {
			continue
		}
		name := quoted(column.Name)
		switch behind, usable := disorder(column, values); {
		case !usable:
		case behind > eventtime.DefaultLateness:
			return fmt.Sprintf("{column: %s, lateness: %s}  # the sample is up to %v out of order; later rows are set aside", name, eventtime.SpellLateness(behind), behind)
		case behind > 0:
			return fmt.Sprintf("{column: %s}  # the sample is up to %v out of order, which the default lateness of %v covers", name, behind, eventtime.DefaultLateness)
		default:
			return fmt.Sprintf("{column: %s}  # the sample is in order, so the default lateness of %v will do", name, eventtime.DefaultLateness)
		}
	}
	return ""
}

// disorder is the furthest that a row's time is behind an earlier row's. A column is
// not usable if a time is null or centuries away, as in "valid until", since those rows would be bad.
func disorder(column columnar.Field, values [][]byte) (most time.Duration, usable bool) {
	batch := columnar.NewBatch(columnar.Schema{column})
	decoder := jsoncodec.NewDecoder(batch.Schema)
	for _, value := range values {
		_ = decoder.Decode(value, batch) // a row that cannot be read has no time to be late by
	}
	var newest time.Time
	times := batch.Columns[0]
	for row := range batch.Rows {
		if times.IsNull(row) || times.IsClamped(row) {
			return 0, false
		}
		if t := times.Time(row); t.After(newest) {
			newest = t
		} else {
			most = max(most, newest.Sub(t))
		}
	}
	return most, true
}
