// Package progress is what a commit stores of a partition beside its tables.
package progress

import (
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Clock is where a partition stands in event time and in its repartitions. It is
// small, and is stored whole with every commit.
type Clock struct {
	// Version is 0 if dedupe has forgotten each key after within, and otherwise clockVersion.
	Version int `json:"version,omitempty"`
	// Inputs are by source, topic and time column.
	Inputs map[string]eventtime.InputClock `json:"inputs,omitempty"`
	// Fired is the time that each node has reached.
	Fired map[string]int64 `json:"fired,omitempty"`
	// Closed is the time below which a node takes no row, where a rescale has left that above Fired.
	Closed map[string]int64 `json:"closed,omitempty"`
	// Firing holds the nodes that were stopped on their way to a later time.
	Firing map[string]Firing `json:"firing,omitempty"`
	// Remainders are by node.
	Remainders map[string]Remainder `json:"remainders,omitempty"`
	// Refills names the nodes that have yet to be sent all of a table again.
	Refills []string `json:"refills,omitempty"`
	// Takeovers names the nodes on the way to a sink whose topic may still have keys that it has no record of.
	Takeovers []string `json:"takeovers,omitempty"`
	// Keys are by node.
	Keys map[string]KeySample `json:"keys,omitempty"`
	// Stages are by repartition topic.
	Stages map[string]exchange.Stage `json:"stages,omitempty"`
	// Letters say which dead letters and late rows the state has yet to count, oldest first.
	Letters []Series `json:"letters,omitempty"`
}

// Version is that of the clocks written today.
const Version = 1

// Firing is the time that a node is to reach, and how many keys of its next hopping window it has emitted.
type Firing struct {
	Goal  int64 `json:"goal"`
	Shown int   `json:"shown,omitempty"`
}

// MovedTo returns an epoch's clock for another job: its times, without the epochs of the job that it is from.
func (c Clock) MovedTo(from, to string) Clock {
	stages := map[string]exchange.Stage{}
	for topic, stage := range c.Stages {
		stage.Marked, stage.Unsettled, stage.Senders = exchange.NoEpoch, 0, slices.Clone(stage.Senders)
		stage.Reports, stage.ReportsAmong = nil, 0
		for i := range stage.Senders {
			stage.Senders[i].Marker = exchange.NoEpoch
		}
		stages[to+strings.TrimPrefix(topic, from)] = stage
	}
	c.Stages, c.Keys = stages, nil // an import may place the keys anew
	return c
}

// Remainder is the input that an expander has yet to finish.
type Remainder struct {
	Layout string `json:"layout"`
	// Batches are spelt as in a repartition, and Cursor is in the first. Clocks share them.
	Batches [][]byte `json:"batches"`
	// Inputs has the input of each batch. It is empty if all are from the first.
	Inputs []int `json:"inputs,omitempty"`
	op.Cursor
}

// TimeOf returns the time that a node has reached.
func (c Clock) TimeOf(node string) int64 {
	if fired, ok := c.Fired[node]; ok {
		return fired
	}
	return eventtime.Never
}

// ClosedOf returns a node's entry in Closed.
func (c Clock) ClosedOf(node string) int64 {
	if closed, ok := c.Closed[node]; ok {
		return closed
	}
	return eventtime.Never
}

// SetTimes records a node's two times.
func (c Clock) SetTimes(node string, fired, closed int64) {
	if fired != eventtime.Never {
		c.Fired[node] = fired
	}
	if closed > fired {
		c.Closed[node] = closed
	}
}
