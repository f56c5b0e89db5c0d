// Package check judges a run by comparing what a job committed with a direct
// computation from its input. It imports nothing from the product.
package check

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Record is a committed record.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64
	Key       []byte
	Value     []byte
	// Timeline is the number of restores that came before an output record.
	Timeline int64
	// Producer is the id that Kafka gave to its writer.
	Producer int64
	// Mends says that a restore sent it, to put its key back.
	Mends bool
}

func (r Record) String() string { return fmt.Sprintf("%s/%d@%d", r.Topic, r.Partition, r.Offset) }

// Cut holds an offset by topic and partition. Records below it are in; a missing offset is 0.
type Cut map[string]map[int32]int64

func (c Cut) raise(topic string, partition int32, offset int64) {
	if c[topic] == nil {
		c[topic] = map[int32]int64{}
	}
	c[topic][partition] = max(c[topic][partition], offset)
}

// Epoch is a complete epoch.
type Epoch struct {
	Number, Timeline int64
	Cut              Cut
}

// Snapshot is an epoch as the store held it, with a line of text per row of state.
type Snapshot struct {
	Epoch
	Rows []string
}

// Restore says that a timeline starts from an epoch.
type Restore struct{ Timeline, Epoch int64 }

// History is all that was seen of a job that has read its input to the end.
type History struct {
	// Input and Output are in offset order within each partition.
	Input, Output []Record
	Snapshots     map[int64]Snapshot
	// Announced are the epochs that members and callers were told are complete.
	Announced []Epoch
	// Restores come from the control topic and from callers, so one may be listed twice.
	Restores []Restore
	// Mended are the timelines whose mend has ended, or that asked for none.
	Mended []int64
	// Final is the state after the last record.
	Final []string
}

// Timeline is the stretch of input that a timeline must have output for: all
// from From to Reached. It may go on beyond that, until the next restore.
type Timeline struct {
	From, Reached Cut
	// Mended says that its mend has ended. Another restore may come first.
	Mended bool
}

// Model is the direct computation of one job over one input.
type Model interface {
	// State returns the rows that the input below the cut gives, in any order.
	State(Cut) []string
	// CheckOutput is given only records on one of the timelines.
	CheckOutput(output []Record, timelines []Timeline) error
}

// Run returns an error that names the first wrong thing of each sort.
func Run(h History, model Model) error {
	ends := Cut{}
	for _, r := range h.Input {
		ends.raise(r.Topic, r.Partition, r.Offset+1)
	}
	timelines, err := h.timelines(ends)
	if err != nil {
		return err
	}
	return errors.Join(checkMends(h.Output, timelines), model.CheckOutput(h.Output, timelines), h.checkEpochs(model), sameRows("the final state", h.Final, model.State(ends)))
}

func (h History) timelines(ends Cut) ([]Timeline, error) {
	origins := map[int64]int64{}
	for _, r := range h.Restores {
		if epoch, seen := origins[r.Timeline]; seen && epoch != r.Epoch {
			return nil, fmt.Errorf("timeline %d is said to start from both epoch %d and epoch %d", r.Timeline, epoch, r.Epoch)
		}
		origins[r.Timeline] = r.Epoch
	}
	timelines := []Timeline{{Reached: Cut{}}}
	for number := int64(1); number <= int64(len(origins)); number++ {
		epoch, numbered := origins[number]
		origin, complete := h.Snapshots[epoch]
		if !numbered || !complete {
			return nil, fmt.Errorf("timeline %d does not start from a complete epoch", number)
		}
		timelines = append(timelines, Timeline{From: origin.Cut, Reached: Cut{}, Mended: slices.Contains(h.Mended, number)})
	}
	unknown := func(timeline int64) bool { return timeline < 0 || timeline >= int64(len(timelines)) }
	for _, s := range h.Snapshots {
		if unknown(s.Timeline) {
			return nil, fmt.Errorf("epoch %d is on timeline %d, which no restore began", s.Number, s.Timeline)
		}
		for topic, offsets := range s.Cut {
			for partition, offset := range offsets {
				timelines[s.Timeline].Reached.raise(topic, partition, offset)
			}
		}
	}
	if at := slices.IndexFunc(h.Output, func(r Record) bool { return unknown(r.Timeline) }); at >= 0 {
		return nil, fmt.Errorf("%v is on timeline %d, which no restore began", h.Output[at], h.Output[at].Timeline)
	}
	timelines[len(timelines)-1].Reached = ends
	return timelines, nil
}

func (h History) checkEpochs(model Model) error {
	for _, announced := range h.Announced {
		stored, ok := h.Snapshots[announced.Number]
		if !ok {
			return fmt.Errorf("epoch %d was announced as complete and never seen in the store", announced.Number)
		}
		if !reflect.DeepEqual(stored.Epoch, announced) {
			return fmt.Errorf("epoch %d was announced as %v and stored as %v", announced.Number, announced, stored.Epoch)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(h.Snapshots)) {
		s := h.Snapshots[number]
		if err := sameRows(fmt.Sprint("epoch ", number), s.Rows, model.State(s.Cut)); err != nil {
			return err
		}
	}
	return nil
}

func sameRows(what string, got, want []string) error {
	surplus := map[string]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range want {
		surplus[row]--
	}
	var extra, missing []string
	for row, n := range surplus {
		if n > 0 {
			extra = append(extra, row)
		} else if n < 0 {
			missing = append(missing, row)
		}
	}
	if len(extra)+len(missing) == 0 {
		return nil
	}
	first := func(rows []string) []string { slices.Sort(rows); return rows[:min(1, len(rows))] }
	return fmt.Errorf("%s is wrong: it has %d rows that the input does not give %q, and lacks %d that it does %q",
		what, len(extra), first(extra), len(missing), first(missing))
}
