package protocol

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/protocol/control"
)

var headerFormat = frame.Format{Name: "commit header", Magic: [4]byte{'V', 'R', 'V', 'H'}, Version: 1}

// Header says which input a partition's state is the result of.
type Header struct {
	Group      string `json:"group"`
	Job        string `json:"job"`
	Partition  int32  `json:"partition"`
	Partitions int32  `json:"partitions"`
	// Topics holds all the job's inputs, and Offsets the next to read in each that has this partition.
	Topics  map[string]Topic `json:"topics"`
	Offsets map[string]int64 `json:"offsets"`
	// LastRead lets the next owner tell whether each log still has what was read of it.
	LastRead map[string]LastRead `json:"last_read,omitempty"`
	// Outputs are the topics that the job writes, which a fork must keep clear of.
	Outputs []string `json:"outputs,omitempty"`
	// Dormant holds the inputs that the job once read, so that one that comes back is not counted again.
	Dormant  map[string]DormantInput `json:"dormant,omitempty"`
	Timeline int64                   `json:"timeline"`
	// Epoch is the last that was taken or missed. IsEpoch says that this very commit is it.
	Epoch   int64 `json:"epoch"`
	IsEpoch bool  `json:"is_epoch,omitempty"`
	// Marking is the last epoch at which the partition stopped reading its sources.
	Marking int64                 `json:"marking"`
	Clock   progress.Clock        `json:"clock,omitzero"`
	Nodes   map[string]plan.Shape `json:"nodes"`
	// Version is that of the job that wrote it, and empty for the first release.
	Version string `json:"version,omitempty"`
	plan.Lineage
	// Rows lets a load make room for large tables at once. It is only a hint.
	Rows map[string]int `json:"rows,omitempty"`
	// Tables are the external tables that this commit writes, each with its writer and columns.
	Tables map[string]plan.TableWriter `json:"tables,omitempty"`
	At     time.Time                   `json:"at"`
}

// LastRead says that a log once reached an offset under a leader epoch. That stays true when the partition is moved on.
type LastRead struct {
	Offset      int64 `json:"offset"`
	LeaderEpoch int32 `json:"leader_epoch"`
}

// DormantInput is where a partition stopped in a topic that the job no longer reads.
type DormantInput struct {
	TopicID string `json:"topic_id,omitempty"`
	Offset  int64  `json:"offset"`
	// Table is the source of changes that was reading it, if any.
	Table string `json:"table,omitempty"`
	// KeptBy names the nodes that had it as a broadcast, or on the right of a lookup or an as-of join.
	KeptBy []string `json:"kept_by,omitempty"`
}

// Positions splits every position in the header between the given inputs and the rest.
func (h Header) Positions(inputs map[string]Topic) (offsets map[string]int64, dormant map[string]DormantInput) {
	offsets, dormant = map[string]int64{}, maps.Collect(maps.All(h.Dormant))
	for name, input := range h.Dormant {
		if topic, isBack := inputs[name]; isBack {
			delete(dormant, name)
			if topic.ID == input.TopicID {
				offsets[name] = input.Offset
			}
		}
	}
	for name, offset := range h.Offsets {
		if _, isRead := inputs[name]; isRead {
			offsets[name] = offset
		} else {
			dormant[name] = DormantInput{h.Topics[name].ID, offset, plan.TableOn(h.Nodes, name), plan.KeptBy(h.Nodes, name)}
		}
	}
	return offsets, dormant
}

// CheckEarlierInput refuses a node that needs rows which the partition has read without it, up to those offsets.
func (h Header) CheckEarlierInput(p *plan.Plan, n *plan.Node, read map[string]int64) error {
	return cmp.Or(
		n.CheckNewSource(h.Nodes, read, func(topic string) string { return h.Dormant[topic].Table }),
		p.CheckKeptStream(n, h.Nodes, h.Clock, read, func(topic string) []string { return h.Dormant[topic].KeptBy }),
	)
}

// EverRead returns how far the partition has read each topic, dormant ones too.
func (h Header) EverRead() map[string]int64 {
	offsets := maps.Collect(maps.All(h.Offsets))
	for topic, input := range h.Dormant {
		offsets[topic] = input.Offset
	}
	return offsets
}

// Clone returns a copy that later reading leaves alone.
func (h Header) Clone() Header {
	h.Offsets, h.LastRead = maps.Clone(h.Offsets), maps.Clone(h.LastRead)
	return h
}

// SourceOffsets leaves out the repartitions, which are no part of a cut.
func (h Header) SourceOffsets() map[string]int64 {
	if len(h.Clock.Stages) == 0 {
		return h.Offsets
	}
	offsets := maps.Clone(h.Offsets)
	maps.DeleteFunc(offsets, func(topic string, _ int64) bool { return h.IsRepartition(topic) })
	return offsets
}

// Position returns the input that the state is the result of.
func (h Header) Position() catalog.Position {
	at := catalog.Position{Offsets: map[string]int64{}, Crossed: map[string]int64{}, Timeline: h.Timeline}
	for topic, offset := range h.Offsets {
		if h.IsRepartition(topic) {
			at.Crossed[topic] = offset
		} else {
			at.Offsets[topic] = offset
		}
	}
	return at
}

// IsRepartition reports whether a topic was one of the job's own.
func (h Header) IsRepartition(topic string) bool {
	_, is := h.Clock.Stages[topic]
	return is
}

// Place says where the partition stands, as the rules for epochs see it.
func (h Header) Place() control.Place {
	return control.Place{Partition: h.Partition, Offsets: h.SourceOffsets(), Timeline: h.Timeline, Epoch: h.Epoch}
}

// CheckJob refuses the state of any job but the one with that id.
func (h Header) CheckJob(id string) error {
	if h.Job != id {
		return fatal.Errorf("the state of partition %d belongs to another job (group %q, id %s): give this job its own store", h.Partition, h.Group, h.Job)
	}
	return nil
}

// Encode returns the stored form.
func (h Header) Encode() ([]byte, error) {
	return headerFormat.Append(nil, func(dst []byte) ([]byte, error) {
		body, err := json.Marshal(h)
		return append(dst, body...), err
	})
}

// DecodeHeader reads the stored form.
func DecodeHeader(data []byte) (h Header, err error) {
	body, _, err := headerFormat.Next(data)
	if err != nil {
		return h, err
	}
	if err := json.Unmarshal(body, &h); err != nil {
		return h, fmt.Errorf("%w: commit header: %w", frame.ErrCorrupt, err)
	}
	// The first release did not say which node wrote which topic, so each may have written any.
	if h.Version == "" && h.Clock.Version == 0 {
		for name, shape := range h.Nodes {
			shape.SinkTopics = h.Outputs
			h.Nodes[name] = shape
		}
	}
	return h, nil
}
