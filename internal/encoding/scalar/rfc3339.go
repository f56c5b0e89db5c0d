package scalar

import (
	"encoding/binary"
	"time"
)

// daysBefore counts the days before each month of a year that is not a leap year.
var daysBefore = [...]int64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// parseRFC3339 reads the usual spelling, up to its seconds, eight bytes at a time. It leaves leap seconds, and all faults.
func parseRFC3339(text []byte) (t time.Time, ok bool) {
	const size, daysTo1970 = len("2006-01-02T15:04:05"), 719162
	if len(text) < size || text[10] != 'T' && text[10] != ' ' || text[8]-'0' > 9 || text[9]-'0' > 9 {
		return t, false
	}
	date, dateOK := digitPairs(text, 0x2d30302d_30303030, 0x7f76767f_76767676)        // 0000-00-
	clock, clockOK := digitPairs(text[11:], 0x30303a30_303a3030, 0x76767f76_767f7676) // 00:00:00
	year, month, day := date&0xff*100+date>>16&0xff, date>>40&0xff, int64(text[8]-'0')*10+int64(text[9]-'0')
	hour, minute, second := clock&0xff, clock>>24&0xff, clock>>48&0xff
	if !dateOK || !clockOK || year < 1 || month < 1 || month > 12 || day < 1 || hour > 23 || minute > 59 || second > 59 {
		return t, false
	}
	if day > daysBefore[month]-daysBefore[month-1] { // which leaves the 29th of February too
		return t, false
	}
	leaps := year // the years whose leap days have passed
	if month <= 2 {
		leaps--
	}
	days := (year-1)*365 + leaps/4 - leaps/100 + leaps/400 + daysBefore[month-1] + day - 1 - daysTo1970
	c, nanos, exact := cursor{rest: text[size:]}, int64(0), true
	if c.take('.') {
		nanos, exact = c.fraction()
	}
	seconds := days*SecondsPerDay + hour*3600 + minute*60 + second - c.zone()
	return time.Unix(seconds, nanos), exact && !c.failed && len(c.rest) == 0
}

// digitPairs checks eight bytes against a pattern with 0 for any digit. Each byte of room is what may be added to its
// difference from the pattern without setting the top bit. In the result, each digit's byte has the number that it makes with the next.
func digitPairs(text []byte, pattern, room uint64) (pairs int64, ok bool) {
	w := binary.LittleEndian.Uint64(text) ^ pattern
	return int64(w*10 + w>>8), (w|(w+room))&0x8080808080808080 == 0
}
