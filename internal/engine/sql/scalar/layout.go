package scalar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// layout is a format of to_char.
type layout []piece

// piece is a pattern of a layout, or else plain text.
type piece struct {
	text      string
	isPattern bool
	// isTrimmed is set by the prefix FM.
	isTrimmed bool
}

// counter is a pattern that gives a number, padded to a width.
type counter struct {
	width int
	of    func(time.Time) int
}

func hour12(t time.Time) int { return (t.Hour()+11)%12 + 1 }

var (
	counters = map[string]counter{
		"YYYY": {4, time.Time.Year}, "YY": {2, func(t time.Time) int { return t.Year() % 100 }}, "IYYY": {4, isoYear}, "Q": {1, quarter}, "MM": {2, month},
		"IW": {2, isoWeek}, "WW": {2, func(t time.Time) int { return (t.YearDay() + 6) / 7 }},
		"DDD": {3, time.Time.YearDay}, "DD": {2, time.Time.Day}, "D": {1, func(t time.Time) int { return int(t.Weekday()) + 1 }}, "ID": {1, isoDay},
		"HH24": {2, time.Time.Hour}, "HH12": {2, hour12}, "HH": {2, hour12}, "MI": {2, time.Time.Minute}, "SS": {2, time.Time.Second},
		"MS": {3, func(t time.Time) int { return t.Nanosecond() / 1e6 }}, "US": {6, func(t time.Time) int { return t.Nanosecond() / 1e3 }},
	}
	// words has the patterns that give a name, as Go spells them.
	words = map[string]string{"MONTH": "January", "MON": "Jan", "DAY": "Monday", "DY": "Mon", "AM": "PM", "PM": "PM"}
	// layoutToken also matches the patterns that start like a supported one, so that they are refused.
	layoutToken = regexp.MustCompile(`(?s)"[^"\\]*"|(FM|fm)?(MONTH|[Mm]onth|MON|[Mm]on|DAY|[Dd]ay|DY|[Dd]y|[AP]M|[ap]m|` +
		strings.ToLower(counterNames) + "|" + counterNames + `)|.`)
)

const counterNames = `SSSS|IDDD|YYYY|YY|IYYY|Q|MM|IW|WW|DDD|DD|D|ID|HH24|HH12|HH|MI|SS|MS|US`

func (l *layout) parse(format string) error {
	for _, token := range layoutToken.FindAllStringSubmatch(format, -1) {
		switch name := strings.ToUpper(token[2]); {
		case counters[name].of != nil || words[name] != "":
			*l = append(*l, piece{token[2], true, token[1] != ""})
		case len(token[0]) > 1 && token[0][0] == '"':
			*l = append(*l, piece{text: strings.Trim(token[0], `"`)})
		case strings.ContainsAny(token[0], `"\`) || token[0][0] < utf8.RuneSelf && unicode.IsLetter(rune(token[0][0])):
			return fmt.Errorf("%q in the format %q is not supported: use patterns such as YYYY-MM-DD HH24:MI:SS, and put other letters in double quotes", token[0], format)
		default:
			*l = append(*l, piece{text: token[0]})
		}
	}
	return nil
}

func (l layout) format(t time.Time) (string, error) {
	if len(l) == 0 {
		return "", errNull
	}
	var spelt strings.Builder
	for _, p := range l {
		spelt.WriteString(p.format(t))
	}
	return spelt.String(), nil
}

func (p piece) format(t time.Time) string {
	if !p.isPattern {
		return p.text
	}
	name := strings.ToUpper(p.text)
	if c, ok := counters[name]; ok {
		if p.isTrimmed && name != "MS" && name != "US" {
			c.width = 0
		}
		return fmt.Sprintf("%0*d", c.width, c.of(t))
	}
	word := t.Format(words[name])
	if (name == "MONTH" || name == "DAY") && !p.isTrimmed {
		word = fmt.Sprintf("%-9s", word)
	}
	switch p.text {
	case name:
		return strings.ToUpper(word)
	case strings.ToLower(name):
		return strings.ToLower(word)
	}
	return word
}

// inputLayout is a format of to_timestamp, as Go spells it. It is stricter than PostgreSQL, which guesses at text that does not fit.
type inputLayout struct{ given, spelt string }

var inputPatterns = map[string]string{"YYYY": "2006", "MM": "01", "MON": "Jan", "DD": "02", "HH24": "15", "MI": "04", "SS": "05"}

func (in *inputLayout) parse(format string) error {
	var l layout
	err := l.parse(format)
	in.given = format
	for _, p := range l {
		spelt := inputPatterns[strings.ToUpper(p.text)]
		if !p.isPattern && strings.Trim(p.text, "-/:., T") == "" {
			in.spelt += p.text
		} else if p.isPattern && spelt != "" && !strings.Contains(in.spelt, spelt) {
			in.spelt += spelt
		} else {
			return fmt.Errorf("%q is not supported for reading a time: use YYYY, MM, Mon, DD, HH24, MI and SS, once each", p.text)
		}
	}
	if err == nil && !strings.Contains(in.spelt, "2006") {
		return errors.New("a format for reading a time needs YYYY")
	}
	return err
}

func (in inputLayout) read(s string) (time.Time, error) {
	t, err := time.Parse(in.spelt, s)
	if err != nil || t.Nanosecond() != 0 {
		return t, fmt.Errorf("%.80q is not a time in the format %q", s, in.given)
	}
	return t, nil
}
