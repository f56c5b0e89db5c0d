// Package barrier describes the cuts that divide a job's input into epochs,
// and reads and writes them in the layout that barrier-aware brokers publish.
package barrier

import "time"

// Offsets holds one offset per topic and partition.
type Offsets map[string]map[int32]int64

// Set records one offset.
func (o Offsets) Set(topic string, partition int32, offset int64) {
	if o[topic] == nil {
		o[topic] = map[int32]int64{}
	}
	o[topic][partition] = offset
}

// Partition is one partition of a topic.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// Cut is the end of an epoch: records below its offsets are in the epoch, and the rest are not.
type Cut struct {
	Group       string    `json:"-"`
	Epoch       int64     `json:"epoch"`
	TriggeredAt time.Time `json:"triggered_at"`
	CompletedAt time.Time `json:"completed_at"`
	// Complete is false for a partial cut, which cannot be restored.
	Complete bool    `json:"complete"`
	Offsets  Offsets `json:"offsets"`
	// Missing lists the partitions that a partial cut lacks.
	Missing []Partition `json:"missing,omitempty"`
}
