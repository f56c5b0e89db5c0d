package calendar

import "time"

const day = 24 * time.Hour

// Unit is a named stretch of the calendar. The names are stored.
type Unit string

// The units. A week starts on Monday.
const (
	Week    Unit = "week"
	Month   Unit = "month"
	Quarter Unit = "quarter"
	Year    Unit = "year"
)

var monthsIn = map[Unit]time.Month{Month: 1, Quarter: 3, Year: 12}

// Shortest is the least that a unit lasts on the wall clock. It is zero for a name that is no unit's.
func (u Unit) Shortest() time.Duration {
	switch u {
	case Week:
		return 7 * day
	case Month:
		return 28 * day
	case Quarter:
		return 90 * day
	case Year:
		return 365 * day
	}
	return 0
}

// Grid divides all time into periods, by a zone's wall clock.
type Grid struct {
	Zone *time.Location
	// Size, for a grid without a Unit, has its multiples counted from 1970.
	Unit Unit
	Size time.Duration
	// Offset moves every bound on the wall clock.
	Offset time.Duration
}

// Around returns the bounds of the period that holds a time.
//
// A period starts when the clocks first reach its start, so one that they skip is empty, and one in which
// they go back is longer. Those of an hour or less come twice instead, and also end when the clocks change.
func (g Grid) Around(t time.Time) (start, end time.Time) {
	wall := Wall(g.Zone, t)
	from, to := g.onWall(wall)
	if g.Unit == "" && g.Size <= time.Hour {
		start, end = t.Add(from.Sub(wall)), t.Add(to.Sub(wall))
		if change, found := nextChange(g.Zone, start, end); found && change.After(t) {
			end = change
		} else if found {
			start = change
		}
		return start, end
	}
	start, end = Instant(g.Zone, from), Instant(g.Zone, to)
	for !end.After(t) { // the clocks have gone back over a bound
		_, to = g.onWall(to)
		start, end = end, Instant(g.Zone, to)
	}
	return start, end
}

// onWall is Around for a clock that never changes.
func (g Grid) onWall(wall time.Time) (from, to time.Time) {
	wall = wall.Add(-g.Offset)
	switch g.Unit {
	case "":
		// Go counts its multiples from the year 1.
		phase := time.Unix(0, 0).Sub(time.Unix(0, 0).Truncate(g.Size))
		from = wall.Add(-phase).Truncate(g.Size).Add(phase)
		to = from.Add(g.Size)
	case Week:
		from = wall.Truncate(7 * day) // that year began on a Monday
		to = from.Add(7 * day)
	default:
		months := monthsIn[g.Unit]
		year, month, _ := wall.Date()
		from = time.Date(year, month-(month-1)%months, 1, 0, 0, 0, 0, time.UTC)
		to = from.AddDate(0, int(months), 0)
	}
	return from.Add(g.Offset), to.Add(g.Offset)
}
