package check

import "fmt"

// checkOnce holds that each timeline gives, once, the output that its start had not.
// At gives all the output up to a cut, as word spells a record. A mend may only delete.
func checkOnce(output []Record, timelines []Timeline, at func(Cut) (state, output []string), word func(Record) (string, error)) error {
	outputAt := func(cut Cut) map[string]bool {
		_, rows := at(cut)
		set := map[string]bool{}
		for _, row := range rows {
			set[row] = true
		}
		return set
	}
	right := outputAt(timelines[len(timelines)-1].Reached)
	for number, timeline := range timelines {
		given := outputAt(timeline.From)
		for _, r := range output {
			if r.Timeline != int64(number) || r.Mends && r.Value == nil {
				continue
			}
			switch row, err := word(r); {
			case err != nil:
				return err
			case !right[row]:
				return fmt.Errorf("%v is wrong: the input does not give (%s)", r, row)
			case given[row]:
				return fmt.Errorf("%v is doubled on timeline %d: (%s)", r, number, row)
			default:
				given[row] = true
			}
		}
		for row := range outputAt(timeline.Reached) {
			if !given[row] {
				return fmt.Errorf("(%s) is missing on timeline %d", row, number)
			}
		}
	}
	return nil
}
