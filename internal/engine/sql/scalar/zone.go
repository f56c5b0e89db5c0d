package scalar

import (
	"fmt"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/base/calendar"
	spelling "github.com/varve-stream/varve/internal/encoding/scalar"
)

type zone struct {
	location *time.Location
	// steady has the offsets of recent days on which the clocks did not change. Looking one up in the zone is slow.
	steady map[int64]time.Duration
}

// parse refuses abbreviations and offsets, which PostgreSQL reads by rules of its own.
func (z *zone) parse(name string) (err error) {
	switch {
	case strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT"):
		z.location = time.UTC
	case strings.Contains(name, "/"):
		z.location, err = calendar.LoadZone(name)
	default:
		err = fmt.Errorf("the time zone %q is not supported: write UTC, or a place such as Europe/Berlin", name)
	}
	z.steady = map[int64]time.Duration{}
	return err
}

func (z zone) offset(t time.Time) time.Duration {
	const most = 64
	d := int64(dayOf(t))
	offset, known := z.steady[d]
	if known {
		return offset
	}
	at := func(t time.Time) time.Duration { return calendar.Wall(z.location, t).Sub(t) }
	if offset = at(spelling.Midnight(d)); offset != at(spelling.Midnight(d+1)) {
		return at(t)
	}
	if len(z.steady) == most {
		clear(z.steady)
	}
	z.steady[d] = offset
	return offset
}

// instant takes the later of two that show a time. One that the clocks skip is read by the offset before.
func (z zone) instant(wall time.Time) (time.Time, error) {
	if after := z.offset(wall.Add(24 * time.Hour)); z.offset(wall.Add(-after)) == after {
		return wall.Add(-after), nil
	}
	return wall.Add(-z.offset(wall.Add(-24 * time.Hour))), nil
}
