package source

import (
	"fmt"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

func checkEventTime(e eventtime.Settings, columns columnar.Schema, report op.Reporter) {
	if e.Lateness < 0 && e.Lateness != eventtime.ZeroLateness || e.IdleAfter < 0 || e.MaxAhead < 0 {
		report.Errorf("lateness, idle_after and max_ahead cannot be negative")
	}
	if e.Column != "" {
		var named columnar.Schema
		eachField(columns, nil, func(path []string, t columnar.Type) {
			named = append(named, columnar.Field{Name: strings.Join(path, "."), Type: t})
		})
		op.Edge{Columns: named, Hidden: op.MetadataSchema}.RequireTimestamp(e.Column, report.At("column"))
	}
}

// eachField visits columns and then their structs' fields, so that a name with a dot in it comes before a path that is spelt alike.
func eachField(fields columnar.Schema, parent []string, visit func(path []string, t columnar.Type)) {
	parent = parent[:len(parent):len(parent)]
	for _, f := range fields {
		visit(append(parent, f.Name), f.Type)
	}
	for _, f := range fields {
		if f.Type.Kind == columnar.Struct {
			eachField(f.Type.Fields, append(parent, f.Name), visit)
		}
	}
}

// timePath leads from a column to the event time. It is nil for the record's timestamp.
func (s *Source) timePath() (found []string) {
	eachField(s.Columns, nil, func(path []string, _ columnar.Type) {
		if found == nil && strings.Join(path, ".") == s.EventTime.Column {
			found = path
		}
	})
	return found
}

// stamp gives each row its event time, and the watermark that stood before it. It adds to failed those whose time no clock can hold.
func (s *sourceOperator) stamp(out *op.Batch, times, watermarks *columnar.Column) {
	s.recorded.Truncate(0)
	s.fillMetadata(op.TimestampColumn, s.recorded, out.Origin)
	if s.timePath == nil || out.Tombstones {
		times.AppendRange(s.recorded, 0, out.Rows)
	} else {
		appendField(times, out.Column(s.timePath[0]), s.timePath[1:])
	}
	for row := 0; times.HasClamped() && row < out.Rows; row++ {
		if times.IsClamped(row) {
			err := fmt.Errorf("its event time %s is %w", scalar.AppendTime(nil, times.Time(row)), scalar.ErrClockRange)
			s.failed = append(s.failed, columnar.RowError{Row: row, Err: err})
		}
	}
	declared, recorded := withoutClamped(times), withoutClamped(s.recorded)
	if s.Resent != nil {
		s.orderTimes = s.Tracker.StampAgain(s.Topic, declared, recorded, watermarks)
		return
	}
	s.orderTimes = s.Tracker.Stamp(s.Topic, s.Now(), declared, recorded, out.Tombstones, watermarks)
}

// appendField appends all rows of a nested field. A null struct's fields are null.
func appendField(to, from *columnar.Column, path []string) {
	for _, name := range path {
		from = from.Children[from.Type.Fields.Index(name)]
	}
	to.AppendRange(from, 0, from.Len())
}

// withoutClamped has null in place of each time that would move a clock to its end.
func withoutClamped(times *columnar.Column) *columnar.Column {
	if !times.HasClamped() {
		return times
	}
	near := columnar.NewColumn(op.TimestampType)
	for row := range times.Ints {
		if times.IsClamped(row) {
			near.AppendNull()
		} else {
			near.AppendRange(times, row, row+1)
		}
	}
	return near
}
