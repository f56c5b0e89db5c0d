package dataflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// ControlTopic carries the job's cuts and restores.
func (p *Plan) ControlTopic() string { return p.Name + "-barriers" }

func (p *Plan) deadLetterTopic() string { return p.Name + "-dead-letters" }

func (p *Plan) lateTopic() string { return p.Name + "-late" }

// IsRepartitionOf reports whether a topic is named as a repartition of some version of a job.
func IsRepartitionOf(job, topic string) bool {
	return strings.HasPrefix(topic, job+"-") && strings.HasSuffix(topic, "-repartition")
}

func (c *compiler) collectTopics(plan *Plan) {
	for _, n := range plan.nodes {
		switch step := n.Step.(type) {
		case *Source:
			plan.Inputs = sortedUnion(plan.Inputs, step.Topics)
		case *Repartition:
			step.topic = plan.Name + "-" + n.Name + step.side + "-repartition"
			if slices.Contains(plan.Repartitions, step.topic) {
				c.report(n.Name).errorf("another node also repartitions through topic %q: rename one", step.topic)
			}
			plan.Repartitions = sortedUnion(plan.Repartitions, []string{step.topic})
		}
	}
	for _, topic := range plan.Inputs {
		plan.inputIDs = append(plan.inputIDs, topicID(topic))
	}
	write := func(topic string, report reporter, message string) {
		if plan.Outputs = sortedUnion(plan.Outputs, []string{topic}); slices.Contains(plan.Reads(), topic) || topic == plan.ControlTopic() {
			report.errorf("%s", message)
		}
	}
	for _, n := range plan.nodes {
		if sink, ok := n.Step.(*Sink); ok {
			write(sink.Topic, c.report(n.Name).at("sink", "topic"), fmt.Sprintf("the job reads topic %q, so writing to it would loop: choose another", sink.Topic))
		}
		if n.byEventTime {
			write(plan.lateTopic(), c.report(n.Name), "the job reads its own late rows, so they would loop: use another job name")
		}
		if r, ok := n.Step.(*Repartition); ok && slices.Contains(plan.Inputs, r.topic) {
			c.report(n.Name).errorf("topic %q is the job's own, and no source can read it", r.topic)
		}
	}
	if plan.onError == DeadLetter {
		write(plan.deadLetterTopic(), c.report("").at("on_error"), "the job reads its own dead letters, so a bad record would loop: use another policy or job name")
	}
}

func checkTopicName(topic string, report reporter) {
	if !legalTopic.MatchString(topic) || strings.Trim(topic, ".") == "" {
		report.errorf("%q is not a topic name: use up to 249 letters, digits, '.', '_' and '-'", topic)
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
	for _, n := range p.nodes {
		if source, ok := n.Step.(*Source); ok && len(source.PartitionedBy) > 0 {
			err = cmp.Or(err, sameCount(source.Topics, fmt.Sprintf("source %q promises that equal keys share a partition", n.Name)))
		}
		if n.broadcastSide(broadcastInput) != nil {
			err = cmp.Or(err, n.checkBroadcastReach(counts))
		}
		if join, ok := n.Step.(*Join); ok && join.Copartitioned {
			topics := slices.Clone(n.out.topics)
			if at := slices.Index(topics, repartitioned); at >= 0 {
				topics[at] = p.Repartitions[0]
			}
			err = cmp.Or(err, sameCount(topics, fmt.Sprintf("node %q promises that its inputs are copartitioned", n.Name)))
		}
	}
	return err
}

func (n *node) checkBroadcastReach(counts map[string]int32) error {
	own := n.inputs[broadcastInput].Step.(*Repartition).topic
	for _, topic := range n.out.topics {
		if counts[topic] > counts[own] {
			return fmt.Errorf("the broadcast of node %q must reach the %d partitions of topic %q, and its topic %q has %d: run `rescale --partitions %[2]d`",
				n.Name, counts[topic], topic, own, counts[own])
		}
	}
	return nil
}
