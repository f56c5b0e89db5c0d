package rig

import (
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/slicepool"
	"github.com/varve-stream/varve/internal/kafka/kafkabatch"
)

// pools recycle a franz-go consumer's buffers, which halves the cost of consuming.
type pools struct {
	kafkabatch.Buffers
	wire    slicepool.Pool[kmsg.Record]
	records slicepool.Pool[kgo.Record]
}

func (p *pools) GetKRecords(n int) []kmsg.Record { return p.wire.Get(n) }
func (p *pools) PutKRecords(r []kmsg.Record)     { p.wire.Put(r) }
func (p *pools) GetRecords(n int) []kgo.Record   { return p.records.Get(n) }
func (p *pools) PutRecords(r []kgo.Record)       { p.records.Put(r) }
