package dataflow

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// place is where in the job's input a row came from. It is zero for a row made of many.
type place struct {
	// topic is a hash, so that it means the same to every version of the job.
	topic     uint32
	partition int32
	offset    int64
}

func topicID(topic string) uint32 { return max(1, crc32.ChecksumIEEE([]byte(topic))) }

// topicOf returns "" for a place in no topic that the job reads.
func (p *Plan) topicOf(at place) string {
	if input := slices.Index(p.inputIDs, at.topic); input >= 0 {
		return p.Inputs[input]
	}
	return ""
}

func (p *Partition) placeOf(in *rows, row int) place {
	switch {
	case in.origin != nil:
		return place{p.topicID, p.env.Partition, p.records[in.origin[row]].Offset}
	case row < len(in.places):
		return in.places[row]
	}
	return place{}
}

// appendPlaces appends those of the chosen rows, or of all if chosen is nil.
func (p *Partition) appendPlaces(to []place, in *rows, chosen []int32) []place {
	for row := 0; chosen == nil && row < in.Rows; row++ {
		to = append(to, p.placeOf(in, row))
	}
	for _, row := range chosen {
		to = append(to, p.placeOf(in, int(row)))
	}
	return to
}

// placeInOrder finds a stored row's place in its order, where each node that held the row has put a time before it.
func (p *Plan) placeInOrder(order []byte) place {
	const partitionBytes = 4
	for len(order) > 2*orderedBytes+partitionBytes {
		order = order[orderedBytes:]
		for input, topic := range p.Inputs {
			if n := len(topic); len(order) > n+partitionBytes+orderedBytes && order[n] == 0 && string(order[:n]) == topic {
				rest := order[n+1:]
				return place{p.inputIDs[input], int32(binary.BigEndian.Uint32(rest)), int64(binary.BigEndian.Uint64(rest[partitionBytes:])) ^ never}
			}
		}
	}
	return place{}
}

// placeSchema are the columns in which places cross a repartition. They are no part of its layout, and may be absent.
var placeSchema = columnar.Schema{{Name: "__source", Type: int64Type}, {Name: "__source_offset", Type: int64Type}}

// withPlaces returns the rows' columns, and after them their places, for which it uses scratch.
func withPlaces(from *rows, scratch *columnar.Batch) *columnar.Batch {
	if !slices.ContainsFunc(from.places, func(at place) bool { return at.topic != 0 }) {
		return &from.Batch
	}
	scratch.Truncate(0)
	sources, offsets := scratch.Columns[0], scratch.Columns[1]
	for _, at := range from.places {
		sources.Ints = append(sources.Ints, int64(at.topic)<<32|int64(at.partition))
		offsets.Ints = append(offsets.Ints, at.offset)
	}
	return &columnar.Batch{Schema: slices.Concat(from.Schema, placeSchema), Columns: slices.Concat(from.Columns, scratch.Columns), Rows: from.Rows}
}

// appendPlacesIn reads what withPlaces added, for the rows from start up to end.
func appendPlacesIn(to []place, from *columnar.Batch, start, end int) []place {
	if len(sharedFields(placeSchema, from.Schema)) < len(placeSchema) {
		return to
	}
	sources, offsets := from.Column(placeSchema[0].Name).Ints, from.Column(placeSchema[1].Name).Ints
	for row := start; row < end; row++ {
		to = append(to, place{uint32(sources[row] >> 32), int32(sources[row]), offsets[row]})
	}
	return to
}
