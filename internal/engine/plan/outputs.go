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
	// Recurs says that the key of such a row can be written again, as one that windows share can.
	Recurs bool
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
		from, closes, recurs := n.Inputs[0], true, true
		if from.Out.UpdateKey != nil {
			for from.State == nil || from.State.Identity == nil {
				topic.Filtered = topic.Filtered || from.State != nil
				from = from.Inputs[0]
			}
			topic.Holders = op.SortedUnion(topic.Holders, []string{from.Name})
			closes, recurs = from.State.Window != nil || from.State.Sweeps, from.State.Window == nil && from.State.Sweeps
		}
		topic.Closes, topic.Recurs = topic.Closes || closes, topic.Recurs || recurs && !n.Writes.ByWindow
		topics[n.Writes.Topic] = topic
	}
	return topics
}
