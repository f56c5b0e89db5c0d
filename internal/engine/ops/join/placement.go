package join

import (
	"fmt"
	"math"

	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/op"
)

// placementCheck catches a join's inputs that are promised to be copartitioned
// and are written with different partitioners. One partition cannot see a key
// that went elsewhere, but it can see which hash brought its own keys here.
type placementCheck struct {
	node  *op.Context
	sides [2]evidence
}

type evidence struct {
	keys map[string]bool
	// ruledOut has a bit for each partitioner that would have put one of the keys elsewhere.
	ruledOut uint
	topic    string
	enough   bool
}

func newPlacementCheck(at *op.Context) *placementCheck {
	return &placementCheck{at, [2]evidence{{keys: map[string]bool{}}, {keys: map[string]bool{}}}}
}

func (c *placementCheck) observe(side int, in *op.Batch) error {
	if c == nil || c.sides[side].enough || in.Origin == nil {
		return nil
	}
	p, e, keys := c.node, &c.sides[side], in.Column(op.KeyColumn)
	count := p.TopicPartitions
	for row := 0; row < in.Rows && count > 1 && !e.enough; row++ {
		if keys.IsNull(row) {
			continue
		}
		for i := range catalog.Partitioners {
			if catalog.PlaceKey(i, keys.Bytes(row), count) != p.Partition {
				e.ruledOut |= 1 << i
			}
		}
		// Enough keys that a partitioner fits them all by chance less than once in a million.
		e.keys[string(keys.Bytes(row))], e.topic = true, p.Topic
		e.enough = math.Pow(float64(count), float64(len(e.keys))) >= 1e6
	}
	left, right := c.sides[0].partitioner(), c.sides[1].partitioner()
	if left == "" || right == "" || c.sides[0].ruledOut|c.sides[1].ruledOut != 1<<len(catalog.Partitioners)-1 {
		return nil
	}
	return fmt.Errorf("node %q promises that its inputs are copartitioned, but topic %q places keys by %s, and %q by %s, so matches are being missed: remove copartitioned",
		c.node.Name, c.sides[0].topic, left, c.sides[1].topic, right)
}

func (e evidence) partitioner() string {
	for i := range catalog.Partitioners {
		if e.enough && e.ruledOut&(1<<i) == 0 {
			return catalog.DescribePartitioner(i)
		}
	}
	return ""
}
