package progress

import (
	"slices"
	"sort"
)

// Series numbers the letters that one node has sent to one topic about one input, in one partition.
//
// Invariant: the state lacks the record of letter n at that node if, and only if, it has the letter's series,
// n is at most Made, and n is not in Retried. A restore takes all three back with the state, and ends the
// series, so that no number is given twice.
type Series struct {
	ID    string `json:"id"`
	Node  string `json:"node"`
	Input string `json:"input"`
	Topic string `json:"topic"`
	// Beside is that of the node's plan.Route: what may have counted the records all the same.
	Beside []string `json:"beside,omitempty"`
	// Query is the plan's QueryAround the node.
	Query string `json:"query,omitempty"`
	Made  int64  `json:"made"`
	// Retried holds the first and last numbers of ranges, ascending, with a gap between any two.
	Retried [][2]int64 `json:"retried,omitempty"`
	Ended   bool       `json:"ended,omitempty"`
}

// Clone returns a copy that later changes leave alone.
func (s Series) Clone() Series {
	s.Retried = slices.Clone(s.Retried)
	return s
}

// firstReaching returns the first range that ends at or after a number.
func (s *Series) firstReaching(number int64) int {
	return sort.Search(len(s.Retried), func(i int) bool { return s.Retried[i][1] >= number })
}

// IsRetried reports whether a letter has been.
func (s *Series) IsRetried(number int64) bool {
	at := s.firstReaching(number)
	return at < len(s.Retried) && s.Retried[at][0] <= number
}

// MarkRetried takes a letter that has not been.
func (s *Series) MarkRetried(number int64) {
	from := s.firstReaching(number - 1)
	joined, to := [2]int64{number, number}, from
	for ; to < len(s.Retried) && s.Retried[to][0] <= number+1; to++ {
		joined = [2]int64{min(joined[0], s.Retried[to][0]), max(joined[1], s.Retried[to][1])}
	}
	s.Retried = slices.Replace(s.Retried, from, to, joined)
}
