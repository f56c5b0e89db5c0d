package op

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

// Place is where in the job's input a row came from. It is zero for a row made of many.
type Place struct {
	// Topic is a hash, so that it means the same to every version of the job.
	Topic     uint32
	Partition int32
	Offset    int64
}

// Origins traces one partition's rows back to the job's input.
type Origins struct {
	Partition int32
	// Records are those being processed, which are from Topic. It has TopicPartitions partitions.
	Records         []record.In
	Topic           string
	TopicPartitions int32
	// EnoughRows is how many rows end a step. A source that has given them cuts Records short.
	EnoughRows int
	// Split marks the Records of which the source at work has made several rows. It may be shorter.
	Split []bool
	// TombstonesRead is for sources to add to.
	TombstonesRead int64
	// Resent is nil unless Records is one that was set aside, and now comes out of its order.
	Resent *Resent

	inputs   []string
	inputIDs []uint32
	topicID  uint32
}

// Resent is what it takes to judge a record by where the job stands now.
type Resent struct {
	// Passed returns the time below which a node takes no row.
	Passed func(node string) int64
}

// NewOrigins takes the topics that the job's sources read.
func NewOrigins(inputs []string, partition int32) *Origins {
	p := &Origins{Partition: partition, inputs: inputs, EnoughRows: math.MaxInt}
	for _, topic := range inputs {
		p.inputIDs = append(p.inputIDs, max(1, crc32.ChecksumIEEE([]byte(topic))))
	}
	return p
}

// TurnTo says which of the inputs the next Records are from.
func (p *Origins) TurnTo(input int, partitions int32) {
	p.Topic, p.topicID, p.TopicPartitions = p.inputs[input], p.inputIDs[input], partitions
}

// TopicOf returns "" for a place in no topic that the job reads.
func (p *Origins) TopicOf(at Place) string {
	if input := slices.Index(p.inputIDs, at.Topic); input >= 0 {
		return p.inputs[input]
	}
	return ""
}

// IsSplit reports that a record's rows each stand for only a part of it.
func (p *Origins) IsSplit(record int32) bool { return int(record) < len(p.Split) && p.Split[record] }

// RecordOf returns nil unless a row stands for a whole record that is still at hand.
func (p *Origins) RecordOf(in *Batch, row int) *record.In {
	if in.Origin == nil || p.IsSplit(in.Origin[row]) {
		return nil
	}
	return &p.Records[in.Origin[row]]
}

// PlaceOf returns where a row came from.
func (p *Origins) PlaceOf(in *Batch, row int) Place {
	switch {
	case in.Origin != nil:
		return Place{p.topicID, p.Partition, p.Records[in.Origin[row]].Offset}
	case row < len(in.Places):
		return in.Places[row]
	}
	return Place{}
}

// AppendPlaces appends those of the chosen rows, or of all if chosen is nil.
func (p *Origins) AppendPlaces(to []Place, in *Batch, chosen []int32) []Place {
	for row := 0; chosen == nil && row < in.Rows; row++ {
		to = append(to, p.PlaceOf(in, row))
	}
	for _, row := range chosen {
		to = append(to, p.PlaceOf(in, int(row)))
	}
	return to
}

// PlaceInOrder finds a stored row's place in its order, where each node that held the row has put a time before it.
func (p *Origins) PlaceInOrder(order []byte) Place {
	const partitionBytes = 4
	for len(order) > 2*OrderedBytes+partitionBytes {
		order = order[OrderedBytes:]
		for input, topic := range p.inputs {
			if n := len(topic); len(order) > n+partitionBytes+OrderedBytes && order[n] == 0 && string(order[:n]) == topic {
				rest := order[n+1:]
				return Place{p.inputIDs[input], int32(binary.BigEndian.Uint32(rest)), int64(binary.BigEndian.Uint64(rest[partitionBytes:])) ^ eventtime.Never}
			}
		}
	}
	return Place{}
}
