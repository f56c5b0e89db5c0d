// Package calendar cuts time by the clocks and calendars of time zones.
package calendar

import (
	"archive/zip"
	_ "embed" // for the zones
	"fmt"
	"hash/fnv"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/varve-stream/varve/internal/base/suggest"
)

// zonesZip is the IANA database, as scripts/update-zones packs it. Go's time/tzdata would not do:
// it yields to the machine's own files, and every member must cut time alike.
//
//go:embed zones.zip
var zonesZip string

var zones = sync.OnceValues(func() (*zip.Reader, error) {
	return zip.NewReader(strings.NewReader(zonesZip), int64(len(zonesZip)))
})

// LoadZone returns the zone with an IANA name, and UTC for none.
func LoadZone(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	if strings.EqualFold(name, "Local") {
		return nil, fmt.Errorf("the time zone %q would differ from one machine to the next: name one, such as Europe/Berlin", name)
	}
	all, err := zones()
	if err != nil {
		return nil, fmt.Errorf("reading the time zones: %w", err)
	}
	var names []string
	for _, file := range all.File {
		names = append(names, file.Name)
	}
	if !slices.Contains(names, name) {
		return nil, fmt.Errorf("unknown time zone %q: %s", name, suggestZone(name, names))
	}
	data, err := fs.ReadFile(all, name)
	if err != nil {
		return nil, fmt.Errorf("reading the time zone %q: %w", name, err)
	}
	return time.LoadLocationFromTZData(name, data)
}

func suggestZone(typed string, names []string) string {
	city := func(name string) string { return strings.ReplaceAll(name[strings.LastIndex(name, "/")+1:], " ", "_") }
	// An offset gets no suggestion, since the zones named Etc/GMT+1 and so on have the opposite sign.
	if !strings.ContainsAny(typed, "0123456789") {
		if at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(city(name), city(typed)) }); at >= 0 {
			return fmt.Sprintf("did you mean %q?", names[at])
		}
		// One letter turns an abbreviation into that of another part of the world.
		if fix := suggest.Among(typed, names); len(typed) > 4 && strings.HasSuffix(fix, "?") {
			return fix
		}
	}
	return "write its IANA name, such as Europe/Berlin or America/New_York"
}

func offsetAt(zone *time.Location, t time.Time) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// nextChange finds the first change of a zone's clocks after one time, up to another.
func nextChange(zone *time.Location, after, upTo time.Time) (at time.Time, found bool) {
	for offset := offsetAt(zone, after); ; after = at {
		if _, at = after.In(zone).ZoneBounds(); at.IsZero() {
			return at, false
		}
		// Where a rule gives the changes, Go also ends a period with each year, and a day early in a leap year.
		if !at.After(after) {
			at = at.Add(day)
		}
		if at.After(upTo) {
			return at, false
		}
		if offsetAt(zone, at) != offset {
			return at.UTC(), true
		}
	}
}

// Wall returns what a zone's clocks show at an instant, as a time in UTC.
func Wall(zone *time.Location, t time.Time) time.Time { return t.UTC().Add(offsetAt(zone, t)) }

// Instant returns when a zone's clocks first show a wall time, or jump past it.
func Instant(zone *time.Location, wall time.Time) time.Time {
	for from := wall.Add(-day); ; { // no zone is a day ahead
		at := wall.Add(-offsetAt(zone, from))
		if !at.After(from) {
			return from
		}
		change, found := nextChange(zone, from, at)
		if !found {
			return at
		}
		from = change
	}
}

// Rules is a digest of a zone's offsets from 1970 to 2100, however its file spells them. It is stored.
func Rules(zone *time.Location) string {
	digest, last := fnv.New32a(), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	for at, found := time.Unix(0, 0), true; found; at, found = nextChange(zone, at, last) {
		_, _ = fmt.Fprintln(digest, at.Unix(), int64(offsetAt(zone, at)/time.Second)) // a hash takes every write
	}
	return fmt.Sprintf("%08x", digest.Sum32())
}
