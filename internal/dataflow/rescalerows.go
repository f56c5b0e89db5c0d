package dataflow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
)

// dealer routes a node's keyed rows, one old partition after another.
type dealer struct {
	*mover
	Placement
	// unplaceable says why no key's home can be worked out, if it cannot.
	unplaceable error
	partition   int32
	// serials are the old partition's, sorted, and numbered counts those of the partitions before it. Both are by table.
	serials  map[string][]int64
	numbered map[string]int64
	dealt    int
}

// dealKeyed returns what belongs to no key, for each old partition.
func (m *mover) dealKeyed(ctx context.Context) (unkeyed []*spill.Spool, err error) {
	d := &dealer{mover: m, numbered: map[string]int64{}}
	d.findPlacement()
	for partition := range m.From {
		unkeyed = append(unkeyed, spill.NewSpool(m.job.Dir))
		if err := d.deal(ctx, partition, unkeyed[partition]); err != nil {
			return unkeyed, err
		}
	}
	if m.rehomed {
		err = d.checkKeysHadOneHome(ctx)
	}
	return unkeyed, err
}

func (d *dealer) findPlacement() {
	c, in := d.catalog, d.catalog.node.inputs[0]
	d.By = c.By
	if join, ok := c.node.Step.(*Join); ok && len(d.By) == 0 {
		for _, name := range join.By {
			d.By = append(d.By, c.Key.Index(name))
		}
	}
	if by, hashed := in.hashedBy(); hashed && len(by) == len(d.By) {
		d.Hashed = true
		return
	}
	placer := in.placer()
	if source, ok := placer.Step.(*Source); ok && len(d.By) > 0 && !slices.Contains(d.shape.Topics, repartitioned) {
		if d.job.Partitioner < 0 {
			d.unplaceable = fmt.Errorf("its keys are where the producers of topic %q put them: name their partitioner with --partitioner (Partitioner in Go), or %s", source.Topics[0], dropThePromise)
		}
		if !d.shape.Unkeyed {
			d.PlacedIn = d.shape.Topics
		}
		return
	}
	d.unplaceable = fmt.Errorf("nothing tells which partition has each of its keys, behind node %q: put a repartition by its key before it, and rescale with that", placer.Name)
	if len(c.Key) == 0 {
		d.unplaceable = fmt.Errorf("it has no key, so its state belongs to a whole partition and only lists can be shared out: keep its input as it was, or start it empty under a new name with drop_state: [%s]", d.stored)
	}
}

const dropThePromise = "remove partitioned_by and copartitioned, so that a repartition places the keys, and rescale with that"

func (d *dealer) deal(ctx context.Context, partition int32, unkeyed *spill.Spool) error {
	raw, merged := spill.NewSpool(d.job.Dir), spill.NewSpool(d.job.Dir)
	defer raw.Close()
	defer merged.Close()
	if err := d.old[partition].Stream(ctx, d.stored, writeTo(raw)); err != nil {
		return err
	}
	// Where a row's owner is among its values, its tombstone does not name it.
	if err := keyed.MergeLarge(ctx, raw, d.job.Dir, true, merged); err != nil {
		return err
	}
	d.partition, d.serials = partition, map[string][]int64{}
	if err := scanRows(ctx, merged, func(table string, rows *columnar.Batch) {
		if rows.Schema[0].Name == serialSchema[0].Name {
			d.serials[table] = append(d.serials[table], rows.Columns[0].Ints...)
		}
	}); err != nil {
		return err
	}
	for _, serials := range d.serials {
		slices.Sort(serials)
	}
	var to []io.Writer
	for _, spool := range d.to {
		to = append(to, spool)
	}
	err := keyed.Split(ctx, merged.Each, d.route, append(to, unkeyed))
	for table, serials := range d.serials {
		d.numbered[table] += int64(len(serials))
	}
	return err
}

func scanRows(ctx context.Context, from *spill.Spool, each func(table string, rows *columnar.Batch)) error {
	return keyed.Split(ctx, from.Each, func(table string, rows *columnar.Batch, _ int, parts []int32) error {
		each(table, rows)
		fill(parts, -1)
		return nil
	}, nil)
}

func fill(parts []int32, part int32) {
	for i := range parts {
		parts[i] = part
	}
}

func (d *dealer) route(table string, rows *columnar.Batch, _ int, parts []int32) error {
	if d.catalog.isUnkeyed(table) {
		fill(parts, d.To)
		return nil
	}
	if _, isExternal := d.plan.TableWriters()[table]; isExternal && !slices.ContainsFunc(d.catalog.Stored, func(t TableInfo) bool { return t.Name == table }) {
		fill(parts, -1) // the table has had these writes
		return nil
	}
	if d.unplaceable != nil {
		return d.unplaceable
	}
	if err := d.checkPanes(rows, d.old[d.partition].Clock.timeOf(d.stored)); err != nil {
		return err
	}
	var key []*columnar.Column
	for _, f := range d.catalog.Key {
		if key = append(key, rows.Column(f.Name)); key[len(key)-1] == nil {
			return fmt.Errorf("table %q has no column %q of the key", table, f.Name)
		}
	}
	_, isJoin := d.catalog.node.Step.(*Join)
	for row := range parts {
		parts[row] = d.Place(d.job.Partitioner, key, row, d.To)
		matchesNothing := isJoin && slices.ContainsFunc(key, func(c *columnar.Column) bool { return c.IsNull(row) })
		if !d.rehomed && !matchesNothing && d.Place(d.job.Partitioner, key, row, d.From) != d.partition {
			return fmt.Errorf("partition %d holds a key that its partitioner puts in another: name the one that the producers use, or %s", d.partition, dropThePromise)
		}
		// Each partition numbered its own rows. Ranks keep their order, and cannot collide or overflow.
		if serials := d.serials[table]; serials != nil {
			rank, _ := slices.BinarySearch(serials, rows.Columns[0].Ints[row])
			rows.Columns[0].Ints[row] = d.numbered[table] + int64(rank)
		}
	}
	d.dealt += len(parts)
	return nil
}

// checkKeysHadOneHome catches a promise that was broken, since one partition's total would replace another's.
func (d *dealer) checkKeysHadOneHome(ctx context.Context) error {
	distinct := 0
	for _, spool := range d.to {
		dealt := *spool
		*spool = *spill.NewSpool(d.job.Dir)
		err := keyed.MergeLarge(ctx, &dealt, d.job.Dir, true, spool)
		if err == nil {
			err = scanRows(ctx, spool, func(_ string, rows *columnar.Batch) { distinct += rows.Rows })
		}
		if err != nil {
			return err
		}
	}
	if distinct < d.dealt {
		return errors.New("some of its keys have state in two partitions, so the input was not partitioned as promised: pass --epoch with one from before that, or `reset` the job")
	}
	return nil
}

// shareUnkeyed gives each new partition its lists and its copy of the broadcast.
func (m *mover) shareUnkeyed(ctx context.Context, unkeyed []*spill.Spool) error {
	if !slices.ContainsFunc(unkeyed, func(s *spill.Spool) bool { return s.Size() > 0 }) {
		return nil
	}
	before := make([]*Partition, len(unkeyed))
	for partition, spool := range unkeyed {
		data, err := spool.Bytes()
		if err == nil {
			before[partition], err = m.plan.Open(Environment{Partition: int32(partition)})
		}
		if err == nil {
			err = before[partition].Load(ctx, map[string]Shape{m.stored: m.shape}, Clock{}, map[string][]byte{m.stored: data})
		}
		if err != nil {
			return err
		}
		if held := m.heldIn(before[partition]); held != nil && held.Len() != m.heldIn(before[0]).Len() {
			return errors.New("its partitions had applied different rows of the broadcast, so some keys would get them twice: " + chooseLevelEpoch)
		}
	}
	for partition, to := range m.to {
		if err := m.writeShare(before, partition, to); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) writeShare(before []*Partition, partition int, to io.Writer) (err error) {
	share := before[partition%len(before)]
	if m.From != m.To {
		if share, err = m.plan.Open(Environment{Partition: int32(partition)}); err != nil {
			return err
		}
		share.Reshare(m.Node, before, m.To)
	}
	for _, table := range share.site(m.Node).tables {
		if table.Name() == broadcastsTable {
			table = m.heldIn(before[0])
		}
		if err := table.WriteAll(to); err != nil {
			return err
		}
	}
	return nil
}

// heldIn returns the broadcast rows that wait for their time, or nil if none ever do.
func (m *mover) heldIn(p *Partition) *keyed.Table {
	if f, ok := p.site(m.Node).operator.(*timedFunction); ok && f.held != nil {
		return f.held.waiting.table
	}
	return nil
}
