package eventtime

import (
	"encoding/json"
	"slices"
)

// InputClock is what a source remembers about one input partition.
type InputClock struct {
	// Newest is the largest event time that is believed, and SeenAt the wall time of the last record.
	Newest int64 `json:"newest"`
	SeenAt int64 `json:"seen_at"`
	// Leap is the time of the last row, if that was far ahead of Newest. The next row confirms it or not.
	Leap int64 `json:"leap"`
	// Recorded is the largest record timestamp.
	Recorded int64 `json:"recorded"`
	// Floor is how far the partition has followed other inputs while it was quiet.
	Floor  int64  `json:"floor"`
	Others others `json:"others"`
	// Loaded says that the partition has been read to its end once.
	Loaded bool `json:"loaded,omitempty"`
	// Keys is what the source has learnt of how the partition spells its keys.
	Keys uint8 `json:"keys,omitempty"`
}

func newInputClock(now int64) InputClock {
	return InputClock{Newest: Never, SeenAt: now, Leap: Never, Recorded: Never, Floor: Never, Others: others{High: Never, MovedAt: Never}}
}

// UnmarshalJSON leaves the times that a stored clock lacks at never.
func (c *InputClock) UnmarshalJSON(data []byte) error {
	type plain InputClock
	*c = newInputClock(0)
	return json.Unmarshal(data, (*plain)(c))
}

// Watermark is the time below which the partition's rows are late.
func (c InputClock) Watermark(lateness int64) int64 { return max(c.Floor, Plus(c.Newest, -lateness)) }

type inputClock struct {
	InputClock
	// idleFor is how long a partition under idle_after is known to have had nothing to read, in whole steps.
	idleFor int64
	// quiet says that it follows the other inputs.
	quiet    bool
	caughtUp bool
	lead     lead
}

// Tracker keeps the clocks of one source in one partition.
type Tracker struct {
	TrackerConfig
	clocks     map[string]*inputClock // by topic
	orderTimes []int64
}

// TrackerConfig describes a source to its Tracker.
type TrackerConfig struct {
	Settings Settings
	// Disorder is nil outside a trial.
	Disorder *Disorder
	// Topics are those that have this partition, or none if no node uses their time or reads them as a table.
	Topics    []string
	Partition int32
	// FeedsStream says that its rows can be late, and LoadsFirst that it feeds a table which is read to its end first.
	FeedsStream, LoadsFirst bool
}

// NewTracker starts with no row seen.
func NewTracker(config TrackerConfig, now int64) *Tracker {
	s := &Tracker{TrackerConfig: config, clocks: map[string]*inputClock{}}
	for _, topic := range config.Topics {
		s.clocks[topic] = &inputClock{InputClock: newInputClock(now), lead: newLead()}
	}
	return s
}

// ClockName is the name under which a source's clock for a topic is stored.
func (e Settings) ClockName(source, topic string) string {
	return source + "/" + topic + "/" + e.Column
}

// Clock returns the clock of one of the Topics, which the caller may change.
func (s *Tracker) Clock(topic string) *InputClock { return &s.clocks[topic].InputClock }

// IsLoaded reports that every topic has been read to its end once.
func (s *Tracker) IsLoaded() bool {
	return !slices.ContainsFunc(s.Topics, func(topic string) bool { return !s.clocks[topic].Loaded })
}

func (s *Tracker) watermark(clock *inputClock) int64 {
	if s.Disorder != nil {
		return Never
	}
	return clock.Watermark(s.Settings.LatenessInForce())
}

// Mark is that of the source's output.
func (s *Tracker) Mark() Mark {
	combined := NoInput
	for _, topic := range s.Topics {
		clock := s.clocks[topic]
		watermark := s.watermark(clock)
		m := Mark{Time: Plus(watermark, clock.idleFor), Idle: clock.idleFor > 0, Topic: topic, Partition: s.Partition, Slowest: watermark}
		m.High, m.Active = m.Time, m.Time
		if m.Time == clock.Floor { // or partitions would follow each other's echoes
			m.High = Plus(clock.Newest, -s.Settings.LatenessInForce())
		}
		if clock.quiet || m.Idle || m.Time == Never {
			m.Active = Forever
		}
		if clock.caughtUp {
			m.Slowest = Forever
		}
		combined = combined.With(m)
	}
	return combined
}
