package rescale

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
)

// dealer routes a node's keyed rows, one old partition after another.
type dealer struct {
	*mover
	catalog.Placement
	// unplaceable says why no key's home can be worked out, if it cannot.
	unplaceable error
	// wayOut is for keys that are not where a partitioner puts them.
	wayOut    string
	partition int32
	// serials are the old partition's, sorted, and numbered counts those of the partitions before it. Both are by table.
	serials  map[string][]int64
	numbered map[string]int64
	dealt    int
}

// dealKeyed returns what belongs to no key, for each old partition.
func (m *mover) dealKeyed(ctx context.Context) (unkeyed []*spill.Spool, err error) {
	d := &dealer{mover: m, numbered: map[string]int64{}, wayOut: dropThePromise}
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
	c, in := d.catalog, d.node.Inputs[0]
	d.By = c.By
	if d.node.Matches() && len(d.By) == 0 {
		for _, name := range d.node.Keyed.By {
			d.By = append(d.By, c.Key.Index(name))
		}
	}
	if by, hashed := in.HashedBy(); hashed && len(by) == len(d.By) {
		d.Hashed = true
		return
	}
	placer := in.Placer()
	if source := placer.Reads; source != nil && len(d.By) > 0 && !slices.Contains(d.shape.Topics, op.Repartitioned) {
		if placer.IsInner() {
			d.wayOut = readAgain
		}
		// Only where the stored keys were can show that a producer of changes spells its keys as we do.
		if placer.IsInner() && d.From == 1 {
			d.unplaceable = fmt.Errorf("topic %q had one partition, so nothing shows where its producers now put each row's changes: %s", source.Topics[0], readAgain)
		} else if d.job.Partitioner < 0 {
			d.unplaceable = fmt.Errorf("its keys are where the producers of topic %q put them: name their partitioner with --partitioner (Partitioner in Go), or %s", source.Topics[0], d.wayOut)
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

const readAgain = "have them write the whole table to a new topic, and read that in a new job"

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
		if rows.Schema[0].Name == op.SerialSchema[0].Name {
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
	traits := d.node.State.Table(table)
	if traits.Unkeyed {
		fill(parts, d.To)
		return nil
	}
	if traits.External {
		fill(parts, -1) // the table has had these writes
		return nil
	}
	if d.unplaceable != nil {
		return d.unplaceable
	}
	if err := d.checkPanes(rows, d.old[d.partition].Clock.TimeOf(d.stored)); err != nil {
		return err
	}
	var key []*columnar.Column
	for _, f := range d.catalog.Key {
		if key = append(key, rows.Column(f.Name)); key[len(key)-1] == nil {
			return fmt.Errorf("table %q has no column %q of the key", table, f.Name)
		}
	}
	for row := range parts {
		parts[row] = d.Place(d.job.Partitioner, key, row, d.To)
		matchesNothing := d.node.Matches() && slices.ContainsFunc(key, func(c *columnar.Column) bool { return c.IsNull(row) })
		if !d.rehomed && !matchesNothing && d.Place(d.job.Partitioner, key, row, d.From) != d.partition {
			return fmt.Errorf("partition %d holds a key that its partitioner puts in another: name the one that the producers use, or %s", d.partition, d.wayOut)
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
	var before []*op.Held
	for _, spool := range unkeyed {
		old, err := m.catalog.Load(ctx, eventtime.Never, spool.Each, nil)
		if err != nil {
			return err
		}
		before = append(before, &old.Held)
		for i, table := range old.Tables {
			if m.node.State.Table(table.Name()).Replicated && table.Len() != before[0].Tables[i].Len() {
				return errors.New("its partitions had applied different rows of the broadcast, so some keys would get them twice: " + chooseLevelEpoch)
			}
		}
	}
	for partition := range m.To {
		if err := m.writeShare(before, partition); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) writeShare(before []*op.Held, partition int32) error {
	share := before[int(partition)%len(before)]
	if m.From != m.To {
		empty, err := m.catalog.NewExcerpt()
		if err != nil {
			return err
		}
		share = &empty.Held
		share.Reshare(before, partition, m.To)
	}
	for i, table := range share.Tables {
		if m.node.State.Table(table.Name()).Replicated {
			table = before[0].Tables[i]
		}
		if err := table.WriteAll(m.to[partition]); err != nil {
			return err
		}
	}
	return nil
}
