package barrier

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/cutwire"
)

// Encode returns the cut as a Kafka record's key and value.
func (c Cut) Encode() (key, value []byte) {
	be := binary.BigEndian
	value = be.AppendUint64(cutwire.AppendVersion(nil), uint64(c.TriggeredAt.UnixMilli()))
	value = be.AppendUint64(value, uint64(c.CompletedAt.UnixMilli()))
	if c.Complete {
		value = append(value, 0)
	} else {
		value = append(value, 1)
	}
	value = be.AppendUint32(value, uint32(len(c.Offsets)))
	for _, topic := range slices.Sorted(maps.Keys(c.Offsets)) {
		offsets := c.Offsets[topic]
		value = be.AppendUint32(cutwire.AppendString(value, topic), uint32(len(offsets)))
		for _, partition := range slices.Sorted(maps.Keys(offsets)) {
			value = be.AppendUint64(be.AppendUint32(value, uint32(partition)), uint64(offsets[partition]))
		}
	}
	value = be.AppendUint32(value, uint32(len(c.Missing)))
	for _, missing := range c.Missing {
		value = be.AppendUint32(cutwire.AppendString(value, missing.Topic), uint32(missing.Partition))
	}
	return cutwire.Key{Kind: cutwire.KindCut, Group: c.Group, Epoch: c.Epoch}.Append(nil), value
}

// DecodeCut reads a record of a job's control topic or of a broker's
// __barrier_state. For a tombstone or another kind of record, ok is false.
func DecodeCut(key, value []byte) (cut Cut, ok bool, err error) {
	r := cutwire.Reader{Rest: key}
	if kind := r.Kind(); r.Err == nil && (kind != cutwire.KindCut || value == nil) {
		return Cut{}, false, nil
	}
	cut.Group, cut.Epoch = r.Text(), r.Int(8)
	if r.Err != nil {
		return Cut{}, false, fmt.Errorf("reading a cut record's key: %w", r.Err)
	}
	r.Rest = value
	r.Version()
	cut.TriggeredAt, cut.CompletedAt = time.UnixMilli(r.Int(8)).UTC(), time.UnixMilli(r.Int(8)).UTC()
	cut.Complete, cut.Offsets = r.Int(1) == 0, Offsets{}
	for range r.Count() {
		topic := r.Text()
		for range r.Count() {
			cut.Offsets.Set(topic, int32(r.Int(4)), r.Int(8))
		}
	}
	for range r.Count() {
		cut.Missing = append(cut.Missing, Partition{r.Text(), int32(r.Int(4))})
	}
	if r.Err != nil {
		return Cut{}, false, fmt.Errorf("reading the cut of group %q at epoch %d: %w", cut.Group, cut.Epoch, r.Err)
	}
	return cut, true, nil
}
