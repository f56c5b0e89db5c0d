package member

import (
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
)

// observation is where the inputs ended, as asked just after a moment.
type observation struct {
	at   time.Time
	ends barrier.Offsets
}

// keepTime tells every partition the time and its backlog, at each commit interval.
func (s *Session) keepTime() {
	stalls := map[string]*stall{}
	for retry.Sleep(s.alive, min(max(s.CommitInterval, 50*time.Millisecond), time.Second)) == nil {
		tasks, _, _ := s.roster()
		wanted, seen := kafka.Partitions{}, &observation{at: time.Now()}
		for _, t := range tasks {
			for _, topic := range t.topics {
				if !s.Job.IsRepartition(topic) {
					wanted[topic] = append(wanted[topic], t.owner.Partition)
				}
			}
		}
		if len(wanted) > 0 {
			var err error
			if seen.ends, err = s.Cluster.List(s.alive, wanted, kafka.End); err != nil {
				continue // a broker that is away is for commits to report
			}
		}
		for _, t := range tasks {
			t.observed.Store(seen)
			kafka.Signal(t.wake)
		}
		s.reportStalls(tasks, stalls, seen.at)
	}
}

// stall is a node's watermark, and when to say that it has not moved.
type stall struct{ watermark, reportAt time.Time }

// reportStalls names the input that holds a node's time back while another runs on.
func (s *Session) reportStalls(tasks []*task, stalls map[string]*stall, now time.Time) {
	for _, t := range tasks {
		for _, node := range t.owner.Progress().Times {
			name := node.Node + "/" + node.Topic + "/" + strconv.Itoa(int(node.Partition))
			switch known := stalls[name]; {
			case !node.Outrun || node.Topic == "":
				delete(stalls, name)
			case known == nil || node.Watermark.After(known.watermark):
				stalls[name] = &stall{node.Watermark, now.Add(s.SessionTimeout)}
			case now.After(known.reportAt):
				known.reportAt = now.Add(time.Minute)
				s.Job.Logger.Warn("an input partition holds event time back",
					zap.String("node", node.Node), zap.String("topic", node.Topic), zap.Int32("partition", node.Partition), zap.Time("watermark", node.Watermark))
			}
		}
	}
}

// HasFinished reports that every partition has done all that the end of its input asks of it.
func (s *Session) HasFinished() bool {
	tasks, _, _ := s.roster()
	return !slices.ContainsFunc(tasks, func(t *task) bool { return !t.owner.HasFinished() })
}
