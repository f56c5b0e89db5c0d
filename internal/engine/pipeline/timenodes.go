package pipeline

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/internal/base/calendar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/dedupe"
	"github.com/varve-stream/varve/internal/engine/ops/rank"
)

var days = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)

// duration reads a Go duration, which may start with whole days.
func (v value) duration() time.Duration { return v.durationOf(v.text()) }

// signedDuration also reads whole days after a minus.
func (v value) signedDuration() time.Duration {
	if text, negative := strings.CutPrefix(v.text(), "-"); negative && text != "" {
		return -v.durationOf(text)
	}
	return v.duration()
}

func (v value) durationOf(text string) time.Duration {
	var whole time.Duration
	if parts := days.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.Atoi(parts[1]) // the pattern admits only small numbers
		whole, text = time.Duration(count)*24*time.Hour, parts[2]
	}
	if text == "" {
		return whole
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest > math.MaxInt64-whole {
		v.errorf("%s takes a time with its unit, such as 500ms, 30s, 15m, 1h30m or 7d, not %q", v.key, v.text())
	}
	return whole + rest
}

// period is a duration whose zero would be taken for a setting that is absent.
func (v value) period() time.Duration {
	if v.isEmpty() {
		return 0
	}
	before := len(v.file.mistakes)
	d := v.duration()
	if d == 0 && len(v.file.mistakes) == before {
		v.errorf("%s takes a time above zero: remove it to get the default", v.key)
	}
	return d
}

func (v value) number() (n int) {
	if !v.isEmpty() && (v.yaml.Tag != "!!int" || v.yaml.Decode(&n) != nil) {
		v.errorf("%s takes a whole number", v.key)
	}
	return n
}

func readEventTime(v value) eventtime.Settings {
	if v.is(yaml.ScalarNode) {
		return eventtime.Settings{Column: v.text()}
	}
	settings := v.settings("column", "lateness", "idle_after", "max_ahead")
	e := eventtime.Settings{Column: settings["column"].text(), MaxAhead: settings["max_ahead"].period(), IdleAfter: eventtime.NeverIdle}
	if lateness := settings["lateness"]; !lateness.isEmpty() {
		e.Lateness = cmp.Or(lateness.duration(), eventtime.ZeroLateness)
	}
	if idleAfter := settings["idle_after"]; !idleAfter.is(yaml.ScalarNode) || idleAfter.yaml.Value != "never" {
		e.IdleAfter = idleAfter.period()
	}
	return e
}

func readWindow(v value) *op.Window {
	if !v.present() {
		return nil
	}
	settings := v.settings("tumble", "size", "every", "session", "timezone", "offset", "time", "emit", "amend")
	w := &op.Window{
		Size: settings["size"].duration(), Every: settings["every"].period(), Session: settings["session"].duration(),
		Timezone: settings["timezone"].text(), Offset: settings["offset"].signedDuration(), Amend: settings["amend"].period(),
		ProcessingTime: settings["time"].choice("event", "processing") == 1, Updates: settings["emit"].choice("final", "updates") == 1,
	}
	if tumble := settings["tumble"]; tumble.present() {
		if settings["size"].present() || settings["every"].present() {
			tumble.errorf("tumble stands in place of size and every: keep one or the other")
		}
		w.Size, w.Calendar = readTumble(tumble)
	}
	return w
}

var tumbleSize = regexp.MustCompile(`^([-+]?([\d.]+([nuµμm]?s|[mhd]))+|0|)$`)

func readTumble(v value) (time.Duration, calendar.Unit) {
	switch text := v.text(); {
	case text == "day":
		return 24 * time.Hour, ""
	case calendar.Unit(text).Shortest() > 0:
		return 0, calendar.Unit(text)
	case !tumbleSize.MatchString(text):
		v.errorf("tumble takes a time with its unit, such as 30s, 15m, 1h30m or 1d, or one of week, month, quarter and year, not %q", text)
		return time.Hour, "" // so that the window is not reported again
	}
	return v.duration(), ""
}

func readDedupe(v value) op.Step {
	settings := v.settings("by", "within")
	return &dedupe.Dedupe{By: settings["by"].texts(), Within: settings["within"].period()}
}

func readTop(v value) op.Step {
	settings := v.settings("n", "of", "smallest", "by", "window")
	return &rank.Top{
		N: settings["n"].number(), Of: settings["of"].text(), Smallest: settings["smallest"].flag(),
		By: settings["by"].texts(), Window: readWindow(settings["window"]),
	}
}
