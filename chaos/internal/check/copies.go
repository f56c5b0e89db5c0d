package check

import (
	"bytes"
	"fmt"
)

type source struct {
	topic     string
	partition int32
}

// Copies checks that, on each timeline, copies holds every input record after
// its cut once and in order. Input values must be distinct, and input offsets have no holes.
func Copies(input, copies []Record, timelines []Timeline) error {
	originals := make(map[string]*Record, len(input))
	for i := range input {
		originals[string(input[i].Value)] = &input[i]
	}
	next := make([]Cut, len(timelines))
	for number, timeline := range timelines {
		next[number] = Cut{}
		for topic, offsets := range timeline.From {
			for partition, offset := range offsets {
				next[number].raise(topic, partition, offset)
			}
		}
	}
	newest := map[source]int64{}
	for _, r := range copies {
		original := originals[string(r.Value)]
		if original == nil || !bytes.Equal(original.Key, r.Key) || original.Partition != r.Partition {
			return fmt.Errorf("%v is not a copy of an input record of its partition: %s", r, r.Value)
		}
		from := source{original.Topic, original.Partition}
		switch due := next[r.Timeline][from.topic][from.partition]; {
		case r.Timeline < newest[from]:
			return fmt.Errorf("%v is on timeline %d, after output on timeline %d", r, r.Timeline, newest[from])
		case original.Offset < due:
			return fmt.Errorf("a record is doubled on timeline %d: %v copies %v, when offset %d was due", r.Timeline, r, original, due)
		case original.Offset > due:
			return fmt.Errorf("a record is lost on timeline %d: %v copies %v, when offset %d was due", r.Timeline, r, original, due)
		}
		newest[from] = r.Timeline
		next[r.Timeline].raise(from.topic, from.partition, original.Offset+1)
	}
	for number, timeline := range timelines {
		for topic, offsets := range timeline.Reached {
			for partition, offset := range offsets {
				if end := next[number][topic][partition]; end < offset {
					return fmt.Errorf("a record is lost on timeline %d: copies of %s/%d end at offset %d, and the job reached %d", number, topic, partition, end, offset)
				}
			}
		}
	}
	return nil
}
