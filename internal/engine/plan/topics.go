package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
)

const longestTopic = 249

// ControlTopic carries the job's cuts and restores.
func (p *Plan) ControlTopic() string { return p.Name + "-barriers" }

// DeadLetterTopic takes bad records, under that policy.
func (p *Plan) DeadLetterTopic() string { return p.Name + "-dead-letters" }

// LateTopic takes late rows.
func (p *Plan) LateTopic() string { return lateTopic(p.Name) }

func lateTopic(job string) string { return job + "-late" }

// IsRepartitionOf reports whether a topic is named as a repartition of some version of a job.
func IsRepartitionOf(job, topic string) bool {
	return strings.HasPrefix(topic, job+"-") && strings.HasSuffix(topic, "-repartition")
}

func (c *compiler) collectTopics(plan *Plan) {
	for _, n := range plan.Graph {
		switch {
		case n.Reads != nil:
			plan.Inputs = op.SortedUnion(plan.Inputs, n.Reads.Topics)
		case n.Repartition != nil:
			n.Topic = plan.Name + "-" + strings.ReplaceAll(n.Name, roleMark, "-") + n.Repartition.Side + "-repartition"
			if len(n.Topic) > longestTopic {
				c.report(OwnerOf(n.Name)).Errorf("its repartition topic %q has over the %d characters that Kafka allows: shorten the job's name or the node's", n.Topic, longestTopic)
			}
			if slices.Contains(plan.Repartitions, n.Topic) {
				c.report(OwnerOf(n.Name)).Errorf("another node also repartitions through topic %q: rename one", n.Topic)
			}
			plan.Repartitions = op.SortedUnion(plan.Repartitions, []string{n.Topic})
		}
	}
	write := func(topic string, report op.Reporter, message string) {
		plan.Outputs = op.SortedUnion(plan.Outputs, []string{topic})
		if slices.Contains(plan.Reads(), topic) || topic == plan.ControlTopic() {
			report.Errorf("%s", message)
		}
	}
	for _, n := range plan.Graph {
		if sink := n.Writes; sink != nil {
			write(sink.Topic, c.report(n.Name).At("sink", "topic"), fmt.Sprintf("the job reads topic %q, so writing to it would loop: choose another", sink.Topic))
		}
		if n.Clocks.Event != nil {
			write(plan.LateTopic(), c.report(OwnerOf(n.Name)), "the job reads its own late rows, so they would loop: use another job name")
		}
		if n.Repartition != nil && slices.Contains(plan.Inputs, n.Topic) {
			c.report(n.Name).Errorf("topic %q is the job's own, and no source can read it", n.Topic)
		}
	}
	if plan.OnError == DeadLetter {
		write(plan.DeadLetterTopic(), c.report("").At("on_error"), "the job reads its own dead letters, so a bad record would loop: use another policy or job name")
	}
}

// CheckPartitionCounts refuses topics whose counts cannot keep equal keys together.
func (p *Plan) CheckPartitionCounts(counts map[string]int32) error {
	sameCount := func(topics []string, promise string) error {
		for _, topic := range topics {
			if first := topics[0]; counts[topic] != counts[first] {
				return fmt.Errorf("%s, but topic %q has %d partitions and %q has %d: give them the same count or remove the promise, and run `rescale`", promise, first, counts[first], topic, counts[topic])
			}
		}
		return nil
	}
	err := sameCount(p.Repartitions, "the job's repartition topics must place keys alike")
	for _, n := range p.Graph {
		if source := n.Reads; source != nil && len(source.PartitionedBy) > 0 {
			err = cmp.Or(err, sameCount(source.Topics, fmt.Sprintf("source %q promises that equal keys share a partition", n.Name)))
		}
		for i, need := range n.Require {
			if need.Broadcast {
				err = cmp.Or(err, n.checkBroadcastReach(n.Inputs[i].Topic, counts))
			}
		}
		if n.Matches() && n.Keyed.Local {
			topics := slices.Clone(n.Out.Topics)
			if at := slices.Index(topics, op.Repartitioned); at >= 0 {
				topics[at] = p.Repartitions[0]
			}
			err = cmp.Or(err, sameCount(topics, fmt.Sprintf("node %q promises that its inputs are copartitioned", n.Name)))
		}
	}
	return err
}

func (n *Node) checkBroadcastReach(own string, counts map[string]int32) error {
	for _, topic := range n.Out.Topics {
		if counts[topic] > counts[own] {
			return fmt.Errorf("the broadcast of node %q must reach the %d partitions of topic %q, and its topic %q has %d: run `rescale --partitions %[2]d`",
				n.Name, counts[topic], topic, own, counts[own])
		}
	}
	return nil
}
