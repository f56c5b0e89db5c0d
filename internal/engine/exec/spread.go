package exec

import "github.com/varve-stream/varve/internal/engine/op"

func (s *instance) hasMoreToSpread() bool {
	return s.spreader != nil && (s.spreader.HasMore() || s.pager.IsDue(op.FireClock, 0))
}

// beginSpreading is a Spreader's part in a commit. What an earlier one left is for catching up, which puts a refill first.
func (s *instance) beginSpreading() (err error) {
	if !s.spreading && s.refill == nil {
		if err = s.Operator.Flush(); err == nil {
			err = s.spread()
		}
	}
	s.spreading = s.hasMoreToSpread()
	s.aligned = s.aligned && !s.spreading
	return err
}

// spread goes on for as long as there is time.
func (s *instance) spread() error {
	s.partition.env.Stopwatch.charge(&s.cost.Working)
	err := s.pager.FetchDue(op.FireClock, 0)
	if err == nil && s.spreader.HasMore() {
		_, err = s.context().InSteps(func(most int) (int, bool, error) {
			rows, err := s.spreader.Spread(most)
			return rows, !s.spreader.HasMore(), err
		})
	}
	s.spreading = s.hasMoreToSpread()
	return err
}
