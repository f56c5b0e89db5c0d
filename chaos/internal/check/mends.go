package check

import (
	"fmt"
	"slices"
)

// checkMends holds that a timeline mends a key once at most, and sends nothing else before its mend has ended.
func checkMends(output []Record, timelines []Timeline) error {
	type place struct {
		source
		timeline int64
	}
	type key struct {
		topic, key string
		timeline   int64
	}
	resumed, mended := map[place]bool{}, map[key]bool{}
	for _, r := range output {
		p, k := place{source{r.Topic, r.Partition}, r.Timeline}, key{r.Topic, string(r.Key), r.Timeline}
		switch {
		case !r.Mends && r.Timeline > 0 && !timelines[r.Timeline].Mended:
			return fmt.Errorf("%v is on timeline %d, whose mend never ended", r, r.Timeline)
		case !r.Mends:
			resumed[p] = true
		case mended[k]:
			return fmt.Errorf("%v mends key %s a second time on timeline %d", r, r.Key, r.Timeline)
		case resumed[p]:
			return fmt.Errorf("%v mends key %s after other output on timeline %d", r, r.Key, r.Timeline)
		default:
			mended[k] = true
		}
	}
	return nil
}

// sameTable compares the rows of a consumer that keeps each key's last record.
func sameTable(what string, records []Record, word func(Record) (string, error), want []string) error {
	last := map[string]Record{}
	for _, r := range records {
		last[string(r.Key)] = r
	}
	var got []string
	for _, r := range last {
		if r.Value == nil {
			continue
		}
		row, err := word(r)
		if err != nil {
			return err
		}
		got = append(got, row)
	}
	return sameRows(what, got, want)
}

func inTopic(records []Record, topic string) []Record {
	return where(records, func(r Record) bool { return r.Topic == topic })
}

func withoutMends(records []Record) []Record {
	return where(records, func(r Record) bool { return !r.Mends })
}

func where(records []Record, keep func(Record) bool) []Record {
	return slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return !keep(r) })
}
