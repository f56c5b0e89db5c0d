package calendar

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func load(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := LoadZone(name)
	require.NoError(t, err)
	return zone
}

func TestBoundsFollowTheClocks(t *testing.T) {
	const layout = "2006-01-02 15:04"
	for name, c := range map[string]struct {
		zone           string
		grid           Grid
		at, start, end string
	}{
		"a short day":               {"Europe/Berlin", Grid{Size: day}, "2024-03-31 12:00", "2024-03-30 23:00", "2024-03-31 22:00"},
		"a long day":                {"Europe/Berlin", Grid{Size: day}, "2024-10-27 22:59", "2024-10-26 22:00", "2024-10-27 23:00"},
		"an hour, the first time":   {"Europe/Berlin", Grid{Size: time.Hour}, "2024-10-27 00:30", "2024-10-27 00:00", "2024-10-27 01:00"},
		"an hour, the second time":  {"Europe/Berlin", Grid{Size: time.Hour}, "2024-10-27 01:00", "2024-10-27 01:00", "2024-10-27 02:00"},
		"a long shift":              {"Europe/Berlin", Grid{Size: 8 * time.Hour, Offset: 6 * time.Hour}, "2024-10-27 01:00", "2024-10-26 20:00", "2024-10-27 05:00"},
		"an offset that is skipped": {"Europe/Berlin", Grid{Size: day, Offset: 150 * time.Minute}, "2024-03-31 01:00", "2024-03-31 01:00", "2024-04-01 00:30"},
		"an hour off UTC's":         {"Asia/Kathmandu", Grid{Size: time.Hour}, "2024-01-01 00:00", "2023-12-31 23:15", "2024-01-01 00:15"},
		"minutes off UTC's":         {"Asia/Kathmandu", Grid{Size: 10 * time.Minute}, "2024-01-01 00:00", "2023-12-31 23:55", "2024-01-01 00:05"},
		"half an hour back":         {"Australia/Lord_Howe", Grid{Size: time.Hour}, "2024-04-06 15:10", "2024-04-06 15:00", "2024-04-06 15:30"},
		"no midnight":               {"America/Sao_Paulo", Grid{Size: day}, "2017-10-15 03:00", "2017-10-15 03:00", "2017-10-16 02:00"},
		"back at midnight":          {"America/Sao_Paulo", Grid{Size: day}, "2018-02-18 02:30", "2018-02-17 02:00", "2018-02-18 03:00"},
		"two midnights":             {"America/Havana", Grid{Size: day}, "2023-11-05 05:00", "2023-11-05 04:00", "2023-11-06 05:00"},
		"back over midnight":        {"America/St_Johns", Grid{Size: day}, "2010-11-07 03:00", "2010-11-07 02:30", "2010-11-08 03:30"},
		"before a skipped day":      {"Pacific/Apia", Grid{Size: day}, "2011-12-30 09:59", "2011-12-29 10:00", "2011-12-30 10:00"},
		"after a skipped day":       {"Pacific/Apia", Grid{Size: day}, "2011-12-30 10:00", "2011-12-30 10:00", "2011-12-31 10:00"},
		"a week":                    {"America/Los_Angeles", Grid{Unit: Week}, "2024-03-11 06:59", "2024-03-04 08:00", "2024-03-11 07:00"},
		"a week from Sunday":        {"UTC", Grid{Unit: Week, Offset: -day}, "1969-12-31 00:00", "1969-12-28 00:00", "1970-01-04 00:00"},
		"a month":                   {"Europe/London", Grid{Unit: Month}, "2024-03-31 23:00", "2024-03-31 23:00", "2024-04-30 23:00"},
		"a month from the 15th":     {"UTC", Grid{Unit: Month, Offset: 14 * day}, "2024-03-14 23:59", "2024-02-15 00:00", "2024-03-15 00:00"},
		"a quarter":                 {"Australia/Sydney", Grid{Unit: Quarter}, "2024-12-01 00:00", "2024-09-30 14:00", "2024-12-31 13:00"},
		"the end of a leap year":    {"Europe/Berlin", Grid{Size: day}, "2040-12-31 12:00", "2040-12-30 23:00", "2040-12-31 23:00"},
		"a far year":                {"Europe/Berlin", Grid{Unit: Year}, "9000-06-01 00:00", "8999-12-31 23:00", "9000-12-31 23:00"},
	} {
		at, err := time.Parse(layout, c.at)
		require.NoError(t, err)
		c.grid.Zone = load(t, c.zone)
		start, end := c.grid.Around(at)
		require.Equal(t, [2]string{c.start, c.end}, [2]string{start.UTC().Format(layout), end.UTC().Format(layout)}, name)
	}
}

func TestPeriodsMeetAroundEveryChangeOfEveryZone(t *testing.T) {
	all, err := zones()
	require.NoError(t, err)
	changes, seen := 0, map[string]bool{}
	for _, file := range all.File {
		zone := load(t, file.Name)
		rules := Rules(zone)
		if seen[rules] {
			continue
		}
		seen[rules] = true
		last := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		for at, found := nextChange(zone, time.Unix(0, 0), last); found; at, found = nextChange(zone, at, last) {
			changes++
			for _, size := range []time.Duration{time.Hour, 2 * time.Hour, day} {
				grid := Grid{Zone: zone, Size: size}
				for _, probe := range []time.Time{at.Add(-1), at, at.Add(time.Hour)} {
					start, end := grid.Around(probe)
					_, endOfStart := grid.Around(start)
					startOfEnd, _ := grid.Around(end.Add(-1))
					next, _ := grid.Around(end)
					if probe.Before(start) || !probe.Before(end) || !endOfStart.Equal(end) || !startOfEnd.Equal(start) || !next.Equal(end) {
						t.Fatalf("%s by %v at %v: from %v to %v", file.Name, size, probe, start, end)
					}
				}
			}
		}
	}
	require.Greater(t, changes, 10_000)
}

func TestAWrongZoneGetsAWayOut(t *testing.T) {
	for name, want := range map[string]string{
		"Europe/Berln":  `did you mean "Europe/Berlin"?`,
		"europe/berlin": `did you mean "Europe/Berlin"?`,
		"New York":      `did you mean "America/New_York"?`,
		"Europe":        "write its IANA name",
		"UTC+1":         "write its IANA name",
		"PST":           "write its IANA name",
		"Local":         "from one machine to the next",
	} {
		_, err := LoadZone(name)
		require.ErrorContains(t, err, want, name)
	}
}

// The digests are stored with windows. New zone data may change one, and a change of code must not.
func TestRulesKeepTheirDigests(t *testing.T) {
	require.Equal(t, "9d5f23b3", Rules(load(t, "Europe/Berlin")))
	require.NotEqual(t, Rules(load(t, "Europe/Berlin")), Rules(load(t, "Europe/Zurich")), "they differed in 1980")
}
