package dataflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// NoEpoch stands where there is no epoch.
const NoEpoch int64 = -1

// Clock is where a partition stands in event time and in its repartitions. It is
// small, and is stored whole with every commit.
type Clock struct {
	// Version is 0 if dedupe has forgotten each key after within, and otherwise clockVersion.
	Version int `json:"version,omitempty"`
	// Inputs are by source, topic and time column.
	Inputs map[string]InputClock `json:"inputs,omitempty"`
	// Fired is the time that each node has reached.
	Fired map[string]int64 `json:"fired,omitempty"`
	// Closed is the time below which a node takes no row, where a rescale has left that above Fired.
	Closed map[string]int64 `json:"closed,omitempty"`
	// Firing holds the nodes that were stopped on their way to a later time.
	Firing map[string]Firing `json:"firing,omitempty"`
	// Remainders are by node.
	Remainders map[string]Remainder `json:"remainders,omitempty"`
	// Keys are by node.
	Keys map[string]KeySample `json:"keys,omitempty"`
	// Stages are by repartition topic.
	Stages map[string]Stage `json:"stages,omitempty"`
}

const clockVersion = 1

// Firing is the time that a node is to reach, and how many keys of its next hopping window it has emitted.
type Firing struct {
	Goal  int64 `json:"goal"`
	Shown int   `json:"shown,omitempty"`
}

// Stage is one repartition, as one partition sees it.
type Stage struct {
	Node   string `json:"node"`
	Layout string `json:"layout"`
	// Marked is the last epoch whose marker this partition sent.
	Marked int64 `json:"marked"`
	// Unsettled says that rows sent from here may be unread until an epoch numbered
	// at least this less one is complete. It is 0 if none were ever sent.
	Unsettled int64 `json:"unsettled,omitempty"`
	// Reach is the end of the last window that this partition has sent combined rows for.
	Reach   int64    `json:"reach"`
	Senders []Sender `json:"senders,omitempty"`
	// Taken counts the rows that have been run of the record at this partition's offset.
	Taken int `json:"taken,omitempty"`
	// Pieces holds, by sender, the start of a message whose last piece is still to be run.
	Pieces map[int32][]byte `json:"pieces,omitempty"`
	// Told is the highest watermark that this partition has sent.
	Told int64 `json:"told"`
	// Singly says that its combiner has stopped combining, and Parked are the rows that wait for the others to.
	Singly bool     `json:"singly,omitempty"`
	Parked []Parked `json:"parked,omitempty"`
}

// Unused returns the stage as a partition that has sent and heard nothing sees it.
func (s Stage) Unused() Stage {
	return Stage{Node: s.Node, Layout: s.Layout, Marked: NoEpoch, Reach: never, Told: never, Singly: s.Singly}
}

// UnmarshalJSON leaves a time that a stored stage lacks at never.
func (s *Stage) UnmarshalJSON(data []byte) error {
	type plain Stage
	*s = Stage{Told: never}
	return json.Unmarshal(data, (*plain)(s))
}

// unmarked is Unsettled for rows that no marker has followed.
const unmarked = forever

// Sender is the last that a partition has heard from one of those that send to it.
type Sender struct {
	mark
	Marker int64 `json:"marker"`
	Reach  int64 `json:"reach"`
	// Due is its nextDue, and Loaded says that it has sent all that its tables held at first.
	Due    int64 `json:"due"`
	Loaded bool  `json:"loaded,omitempty"`
	Singly bool  `json:"singly,omitempty"`
}

// unheard is a sender that has yet to speak.
var unheard = Sender{mark: mark{Time: never, High: never, Active: forever, slowest: never}, Marker: NoEpoch, Reach: never, Due: forever}

// UnmarshalJSON leaves what a stored sender lacks as unheard.
func (s *Sender) UnmarshalJSON(data []byte) error {
	type plain Sender
	*s = unheard
	return json.Unmarshal(data, (*plain)(s))
}

func (s *sourceOperator) clockName(topic string) string {
	return s.Name + "/" + topic + "/" + s.eventTime.Column
}

// Clock returns where the partition stands.
func (p *Partition) Clock() Clock {
	clock := Clock{Version: clockVersion, Inputs: map[string]InputClock{}, Fired: map[string]int64{}, Closed: map[string]int64{}, Firing: map[string]Firing{}, Remainders: map[string]Remainder{}, Keys: map[string]KeySample{}, Stages: map[string]Stage{}}
	for _, s := range p.sites {
		if s.remainder.isLeft() {
			clock.Remainders[s.Name] = s.remainder.Remainder
		}
		if s.sampler != nil {
			clock.Keys[s.Name] = s.sampler.KeySample
		}
		switch op := s.operator.(type) {
		case *sourceOperator:
			for topic, input := range op.clocks {
				clock.Inputs[op.clockName(topic)] = input.InputClock
			}
		case *exchange:
			stage := op.Stage
			stage.Senders, stage.Pieces = slices.Clone(stage.Senders), maps.Clone(stage.Pieces)
			clock.Stages[op.topic] = stage
		case timed:
			if clock.Fired[s.Name] = s.fired; s.closed > s.fired {
				clock.Closed[s.Name] = s.closed
			}
			if s.goal > s.fired {
				clock.Firing[s.Name] = Firing{s.goal, s.shown}
			}
		}
	}
	return clock
}

func (p *Partition) setClock(clock Clock, claims map[string]string) {
	for stored, owner := range claims {
		if fired, ok := clock.Fired[stored]; ok {
			p.site(owner).fired = fired
		}
		s := p.site(owner)
		s.closed = clock.closedOf(stored)
		if s.sampler != nil {
			s.sampler.KeySample = clock.Keys[stored]
		}
		if firing, ok := clock.Firing[stored]; ok && (s.byEventTime || s.byWallClock) {
			s.goal, s.shown = firing.Goal, firing.Shown
		}
		if d, ok := s.operator.(*dedupeOperator); ok && clock.Version == 0 && d.within != forever {
			s.closed = plus(s.passed(), d.within) // it can judge no row from before now
		}
	}
	for _, s := range p.sites {
		s.loadRemainder(clock.Remainders[s.Name])
		switch op := s.operator.(type) {
		case *sourceOperator:
			for topic, input := range op.clocks {
				if stored, ok := clock.Inputs[op.clockName(topic)]; ok {
					input.InputClock = stored
				} else {
					input.SeenAt = p.now() // a warm copy may have been opened long ago
				}
			}
		case *exchange:
			if stored, ok := clock.Stages[op.topic]; ok {
				op.Marked, op.Unsettled, op.Reach, op.Taken = stored.Marked, stored.Unsettled, stored.Reach, stored.Taken
				op.Told, op.Singly, op.Pieces = stored.Told, stored.Singly, map[int32][]byte{}
				for sender, start := range stored.Pieces {
					op.Pieces[sender] = slices.Clip(start)
				}
				op.Parked, op.parks = slices.Clip(stored.Parked), len(stored.Parked) > 0
				// A sender that has nothing new to say stays silent, so none is waited for until it speaks.
				for i := range copy(op.Senders, stored.Senders) {
					op.Senders[i].slowest = forever
				}
			}
		}
	}
}

// MovedTo returns an epoch's clock for another job: its times, without the epochs of the job that it is from.
func (c Clock) MovedTo(from, to string) Clock {
	stages := map[string]Stage{}
	for topic, stage := range c.Stages {
		stage.Marked, stage.Unsettled, stage.Senders = NoEpoch, 0, slices.Clone(stage.Senders)
		for i := range stage.Senders {
			stage.Senders[i].Marker = NoEpoch
		}
		stages[to+strings.TrimPrefix(topic, from)] = stage
	}
	c.Stages, c.Keys = stages, nil // an import may place the keys anew
	return c
}

// CheckStages refuses to remove or change a repartition that may hold unread
// rows. Complete is the newest complete epoch that the state descends from.
func (p *Plan) CheckStages(clock Clock, complete int64) error {
	refusals := p.checkRemainders(clock)
	for _, topic := range slices.Sorted(maps.Keys(clock.Stages)) {
		stage := clock.Stages[topic]
		same := slices.ContainsFunc(p.nodes, func(n *node) bool {
			r, ok := n.Step.(*Repartition)
			return ok && r.topic == topic && r.layout(n) == stage.Layout
		})
		if !same && stage.Unsettled > complete+1 && !slices.Contains(p.dropState, stage.Node) {
			refusals = append(refusals, fmt.Errorf("topic %q may hold rows that node %q has not read, and this topology removes that repartition or changes its columns: stop the job, run `cut` with the old topology to drain it, and then start this one",
				topic, stage.Node))
		}
	}
	return errors.Join(refusals...)
}
