package commit

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
)

// standby follows a partition at an uneven pace, so that merges, bases, collection and restores overtake it.
type standby struct {
	*Follower
	retired bool
	runner  *actor
}

func (m *session) startStandby(partition int32) *standby {
	s, b := m.sim, &standby{Follower: m.job.NewFollower(partition)}
	b.runner = s.spawn(m.process, func() {
		for !b.retired {
			_ = b.CatchUp(m.ctx) // a member only warns; the checker sees any wrong state
			due := s.steps + s.random.IntN(400)
			if s.await(func() bool { return b.retired || s.steps > due }) != nil {
				return
			}
		}
	})
	return b
}

func (b *standby) yield(s *simulation) *Follower {
	if b.retired = true; s.await(func() bool { return b.runner.done }) != nil {
		return nil
	}
	return b.Follower
}

// countingLogger counts the loads that a follower served.
func (s *simulation) countingLogger() *zap.Logger {
	core, _ := observer.New(zap.InfoLevel)
	return zap.New(core, zap.Hooks(func(entry zapcore.Entry) error {
		if entry.Message == "taking over warm" {
			s.stats.warmLoads++
		}
		return nil
	}))
}
