package job

import (
	"errors"
	"fmt"
	"time"

	"github.com/varve-stream/varve/internal/job/member"
)

const (
	// outageAfter is many heartbeats, so that a busy broker is not taken for one that is down.
	outageAfter = 5 * time.Second
	// failureLife outlasts the longest wait between two tries.
	failureLife = time.Minute
)

// Outage is nil unless the member cannot reach the brokers.
func (r *Runner) Outage() error {
	s, last := r.Session(), r.Meter.Figures().Failure
	switch {
	case s != nil && s.Silence() > outageAfter:
		return fmt.Errorf("the group's coordinator has not answered for %s", s.Silence().Round(time.Second))
	case s == nil && r.running.Load() && errors.As(last, &unreachableError{}):
		return last
	}
	return nil
}

// Problem is what keeps a running member from its work, if that is known.
func (r *Runner) Problem(standings map[int32]member.Standing) error {
	if outage := r.Outage(); outage != nil {
		return fmt.Errorf("out of touch with Kafka: %w", outage)
	}
	if s := r.Session(); s != nil && s.Failure() != nil {
		return r.Shown(s.Failure())
	}
	// A failure that the member has got over is no problem.
	f, isStuck := r.Meter.Figures(), r.running.Load() && r.Session() == nil
	for _, s := range standings {
		isStuck = isStuck || s.Offsets == nil || s.Stalled > outageAfter
	}
	if isStuck && time.Since(f.FailedAt) < failureLife {
		return r.Shown(f.Failure)
	}
	return nil
}
