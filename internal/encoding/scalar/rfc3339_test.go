package scalar

import (
	"testing"
	"time"
)

func TestTheQuickReadingOfTimesAgreesWithTheFullOne(t *testing.T) {
	compare := func(text []byte) bool {
		got, ok := parseRFC3339(text)
		if want, err := parseAnyTimestamp(text); ok && (err != nil || !got.Equal(want)) {
			t.Fatalf("%q gives %v, and should give %v, %v", text, got, want, err)
		}
		return ok
	}
	for at := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 10000; at = at.Add(1013*time.Hour + 61*time.Second + 1001) {
		if text := at.AppendFormat(nil, time.RFC3339Nano); !compare(text) && at.Format("01-02") != "02-29" {
			t.Fatalf("%q is left to the full reading", text)
		}
	}
	for _, sound := range []string{"2024-12-31T23:59:59.123456789+05:30", "0001-01-01 00:00:00+23:59", "9999-12-31T23:59:50-23:59", "1900-02-20T10:10:10Z"} {
		text := []byte(sound)
		for pos := range text {
			compare(text[:pos])
			for c := range 256 {
				text[pos] = byte(c)
				compare(text)
			}
			text[pos] = sound[pos]
		}
	}
}

func BenchmarkParseTimestamp(b *testing.B) {
	text := []byte("2024-12-31T23:59:59.123Z")
	for name, parse := range map[string]func([]byte) (time.Time, error){"quick": ParseTimestamp, "full": parseAnyTimestamp} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := parse(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
