package pipebench

import (
	"cmp"
	"time"
)

// Report is a measurement. Its counts are those of one pass, and its times are per record of all the input.
type Report struct {
	Job         string  `json:"job"`
	Inputs      []Input `json:"inputs"`
	Records     int64   `json:"records"`
	CommitEvery int64   `json:"commit_every"`
	Passes      int     `json:"passes"`
	Steady      bool    `json:"steady"`
	Steps       []Step  `json:"steps"`
	NsPerRecord float64 `json:"ns_per_record"`
	Bad         int64   `json:"bad"`
	Late        int64   `json:"late"`
	FirstBad    string  `json:"first_bad,omitempty"`
}

// Input is the part of a file that was measured.
type Input struct {
	Source  string `json:"source"`
	File    string `json:"file"`
	Records int64  `json:"records"`
	Bytes   int64  `json:"bytes"`
	Whole   bool   `json:"whole"`
}

// Step is one part of a node's work.
type Step struct {
	Node string `json:"node"`
	Step string `json:"step"`
	// Side is the input that a hidden step is on, when its node has several.
	Side string `json:"side,omitempty"`
	// Rows is nil for the saving of state, and State for a step that keeps none.
	*Rows
	*State
	NsPerRecord float64 `json:"ns_per_record"`
	Share       float64 `json:"share"`
}

// Rows are a step's counts.
type Rows struct {
	In   int64 `json:"rows_in"`
	Out  int64 `json:"rows_out"`
	Bad  int64 `json:"bad"`
	Late int64 `json:"late"`
}

// State is the most that a step held between batches.
type State struct {
	Keys  int64 `json:"state_keys"`
	Bytes int64 `json:"state_bytes"`
}

// stepNames say what a kind of node spends its time on, where its name does not.
var stepNames = map[string]string{"source": "decode", "sink": "encode"}

func (r *Report) fill(chosen round) {
	r.NsPerRecord, r.FirstBad = chosen.nsPerPass()/float64(r.Records), chosen.firstBad
	add := func(step Step, spent time.Duration) {
		step.NsPerRecord = float64(spent) / float64(chosen.passes) / float64(r.Records)
		if spent > 0 {
			step.Share = step.NsPerRecord / r.NsPerRecord
		}
		r.Steps = append(r.Steps, step)
	}
	for _, c := range chosen.costs {
		r.Bad, r.Late = r.Bad+c.Bad, r.Late+c.Late
		step := Step{Node: c.Node, Step: cmp.Or(stepNames[c.Kind], c.Kind), Side: c.Side, Rows: &Rows{c.In, c.Out, c.Bad, c.Late}}
		if c.Stateful {
			step.State = &State{c.StateRows, c.StateBytes}
		}
		add(step, c.Working)
		if c.Stateful {
			add(Step{Node: c.Node, Step: "save state"}, c.Saving)
		}
	}
}
