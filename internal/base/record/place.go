package record

import (
	"encoding/binary"
	"math"
)

// Place returns the record's partition in a topic that has so many.
func (r *Out) Place(partitions int32) int32 {
	if r.Partition == ByKey && r.Key != nil {
		return PlaceKey(r.Key, partitions)
	}
	return max(r.Partition, 0) % partitions
}

// PlaceKey returns where Java's producer puts a key.
func PlaceKey(key []byte, partitions int32) int32 {
	return int32(murmur2(key)&math.MaxInt32) % partitions
}

// murmur2 is MurmurHash2 with Kafka's seed. franz-go does not export its own.
func murmur2(key []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	for i, b := range key {
		hash ^= uint32(b) << (8 * i)
	}
	if len(key) > 0 {
		hash *= multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
