package plan

import "github.com/varve-stream/varve/internal/engine/op"

// SinkTopic describes a topic that sinks write.
type SinkTopic struct {
	// Keyed says that each key's last record is its row, so that a restore can mend it.
	Keyed bool
	// Holders are the nodes whose state gives the rows that may still change.
	Holders []string
	// Filtered says that a node on the way remembers which of those it has let through.
	Filtered bool
	// Closes says that it also has rows which no state holds any more: those of closed windows.
	Closes bool
}

// DescribeSinks describes each, by name.
func (p *Plan) DescribeSinks() map[string]SinkTopic {
	topics := map[string]SinkTopic{}
	for _, n := range p.Graph {
		if n.Writes == nil {
			continue
		}
		topic, shared := topics[n.Writes.Topic]
		topic.Keyed = n.Writes.Keyed && (topic.Keyed || !shared)
		if from := n.Inputs[0]; from.Out.UpdateKey == nil {
			topic.Closes = true
		} else {
			for from.State == nil || from.State.Identity == nil {
				topic.Filtered = topic.Filtered || from.State != nil
				from = from.Inputs[0]
			}
			topic.Holders, topic.Closes = op.SortedUnion(topic.Holders, []string{from.Name}), topic.Closes || from.State.Window != nil || from.State.Sweeps
		}
		topics[n.Writes.Topic] = topic
	}
	return topics
}
