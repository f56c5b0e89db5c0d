package pipeline

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/internal/dataflow"
)

var days = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)

// duration reads a Go duration, which may start with whole days.
func (v value) duration() time.Duration {
	text, whole := v.text(), time.Duration(0)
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

func readEventTime(v value) dataflow.EventTime {
	if v.is(yaml.ScalarNode) {
		return dataflow.EventTime{Column: v.text()}
	}
	settings := v.settings("column", "lateness", "idle_after", "max_ahead")
	e := dataflow.EventTime{Column: settings["column"].text(), MaxAhead: settings["max_ahead"].period(), IdleAfter: dataflow.NeverIdle}
	if lateness := settings["lateness"]; !lateness.isEmpty() {
		e.Lateness = cmp.Or(lateness.duration(), dataflow.ZeroLateness)
	}
	if idleAfter := settings["idle_after"]; !idleAfter.is(yaml.ScalarNode) || idleAfter.yaml.Value != "never" {
		e.IdleAfter = idleAfter.period()
	}
	return e
}

func readWindow(v value) *dataflow.Window {
	if !v.present() {
		return nil
	}
	settings := v.settings("tumble", "size", "every", "session", "time", "emit")
	w := &dataflow.Window{
		Size: settings["size"].duration(), Every: settings["every"].period(), Session: settings["session"].duration(),
		ProcessingTime: settings["time"].choice("event", "processing") == 1, Updates: settings["emit"].choice("final", "updates") == 1,
	}
	if tumble := settings["tumble"]; tumble.present() {
		if settings["size"].present() || settings["every"].present() {
			tumble.errorf("tumble stands in place of size and every: keep one or the other")
		}
		w.Size = tumble.duration()
	}
	return w
}

func readJoin(v value) dataflow.Step {
	settings := v.settings("by", "type", "within", "as_of", "copartitioned")
	join := &dataflow.Join{
		By: settings["by"].texts(), Type: dataflow.JoinType(settings["type"].choice("inner", "left", "full")),
		AsOf: settings["as_of"].flag(), Copartitioned: settings["copartitioned"].flag(),
	}
	if !settings["within"].isEmpty() {
		join.Within = new(settings["within"].duration())
	}
	return join
}

func readDedupe(v value) dataflow.Step {
	settings := v.settings("by", "within")
	return &dataflow.Dedupe{By: settings["by"].texts(), Within: settings["within"].period()}
}

func readTop(v value) dataflow.Step {
	settings := v.settings("n", "of", "smallest", "by", "window")
	return &dataflow.Top{
		N: settings["n"].number(), Of: settings["of"].text(), Smallest: settings["smallest"].flag(),
		By: settings["by"].texts(), Window: readWindow(settings["window"]),
	}
}
