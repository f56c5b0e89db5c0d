package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// Verification is what a check of a store found.
type Verification struct {
	// Epochs are the complete epochs that were checked, ascending.
	Epochs []int64
	// NewestWhole is the newest of them that no damage spoils and no restore has undone, if the store can say.
	NewestWhole *int64
	// Damage is ordered by file.
	Damage       []Damage
	Files, Bytes int64
}

// Damage is one file that is missing or cannot be used, and the epochs that it spoils.
type Damage struct {
	File, Problem string
	Epochs        []int64
}

type verifier struct {
	*segstore.Verifier
	// job is empty if the store's identity is damaged.
	job    string
	epochs []int64
	damage map[string]Damage
}

// finding is what one epoch's files showed.
type finding struct {
	// cut is nil for LiveEpoch, and for an epoch whose mark is damaged.
	cut barrier.Offsets
	// partitions is how many the epoch should have.
	partitions int32
	damage     []*segstore.FileError
}

// Verify checks LiveEpoch and every complete epoch of the job, and changes nothing.
func (a Admin) Verify(ctx context.Context) (Verification, error) {
	if a.Store.Engine() == nil {
		return Verification{}, errors.New("only a directory or S3 store can be verified")
	}
	v := verifier{damage: map[string]Damage{}, epochs: []int64{}, Verifier: a.Store.Engine().NewVerifier(
		func(header []byte) error { _, err := protocol.DecodeHeader(header); return err },
		func(node segstore.Pieces) error { return backend.CheckChunks(ctx, node) },
	)}
	identity, _, err := v.Store.Identity(ctx)
	switch damage, err := segstore.AsDamage(err); {
	case err != nil:
		return Verification{}, err
	case damage != nil:
		v.blame(damage)
	case identity.Group != a.Plan.Name:
		return Verification{}, fmt.Errorf("the store %s holds no state of job %q: give the store that it runs with", v.Store, a.Plan.Name)
	}
	v.job = identity.ID
	// A job with short retention can reclaim every epoch before its turn comes.
	const passes = 5
	for range passes {
		overtaken, err := v.pass(ctx)
		if err != nil {
			return Verification{}, err
		}
		if !overtaken {
			break
		}
	}
	slices.Sort(v.epochs)
	newest, err := v.newestWhole(ctx, a.Store)
	if err != nil {
		return Verification{}, err
	}
	damage := slices.SortedFunc(maps.Values(v.damage), func(a, b Damage) int { return cmp.Compare(a.File, b.File) })
	return Verification{Epochs: v.epochs, NewestWhole: newest, Damage: damage, Files: v.Files, Bytes: v.Bytes}, nil
}

func (v *verifier) newestWhole(ctx context.Context, store backend.Backend) (*int64, error) {
	timeline, err := settledTimeline(ctx, store)
	if errors.Is(err, ErrRestoring) {
		return nil, nil
	}
	if damage, err := segstore.AsDamage(err); damage != nil {
		v.blame(damage)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ancestry, damage := control.Ancestry{Timeline: timeline.Number, Left: timeline.Left}, slices.Collect(maps.Values(v.damage))
	for _, epoch := range slices.Backward(v.epochs) {
		if slices.ContainsFunc(damage, func(d Damage) bool { return slices.Contains(d.Epochs, epoch) }) {
			continue
		}
		if timeline.Number == 0 {
			return &epoch, nil
		}
		// One whose mark has gone or is damaged is not to be recommended either.
		if verdict, err := store.Verdict(ctx, epoch); err == nil && !ancestry.Undid(verdict) {
			return &epoch, nil
		}
	}
	return nil, ctx.Err()
}

// pass lists marks before snapshots, since a mark is written after all of its epoch's.
func (v *verifier) pass(ctx context.Context) (overtaken bool, err error) {
	complete, err := v.Store.CompleteEpochs(ctx)
	if err != nil {
		return false, err
	}
	partitions, err := v.Partitions(ctx)
	if err != nil {
		return false, err
	}
	if err := v.checkLive(ctx, partitions); err != nil {
		return false, err
	}
	for _, epoch := range slices.Backward(complete) {
		if err := v.checkEpoch(ctx, epoch); err != nil && !errors.Is(err, segstore.ErrNotRetained) {
			return false, err
		}
	}
	return len(complete) > 0 && len(v.epochs) == 0, nil
}

func (v *verifier) checkLive(ctx context.Context, partitions []int32) error {
	var f finding
	for _, partition := range partitions {
		if _, err := v.checkSnapshot(ctx, &f, partition, segstore.LiveEpoch); err != nil {
			return err
		}
	}
	for _, damage := range f.damage {
		v.blame(damage, segstore.LiveEpoch)
	}
	return nil
}

// checkEpoch returns ErrNotRetained for an epoch that retention has removed meanwhile.
func (v *verifier) checkEpoch(ctx context.Context, epoch int64) error {
	f := finding{partitions: 1}
	if err := v.readCut(ctx, &f, epoch); err != nil {
		return err
	}
	for partition := int32(0); partition < f.partitions; partition++ {
		checked, err := v.checkSnapshot(ctx, &f, partition, epoch)
		if err != nil {
			return err
		}
		if !checked.Found {
			f.damage = append(f.damage, v.Store.Damaged(checked.Path, fmt.Errorf("the epoch is complete, but has no snapshot of partition %d", partition)))
		}
	}
	if len(f.damage) > 0 {
		// Retention deletes the mark first, so while that stands, nothing of the epoch has rightly gone.
		if err := v.readCut(ctx, &finding{}, epoch); err != nil {
			return err
		}
	}
	for _, damage := range f.damage {
		v.blame(damage, epoch)
	}
	v.epochs = append(v.epochs, epoch)
	return nil
}

func (v *verifier) readCut(ctx context.Context, f *finding, epoch int64) error {
	var verdict control.Verdict
	note, err := v.Store.EpochNote(ctx, epoch)
	if err == nil {
		if malformed := json.Unmarshal(note, &verdict); malformed != nil {
			err = v.Store.Damaged(segstore.CompletePath(epoch), malformed)
		}
	}
	damage, err := segstore.AsDamage(err)
	if damage != nil {
		f.damage = append(f.damage, damage)
		return nil
	}
	f.cut = verdict.Offsets
	for _, offsets := range f.cut {
		for partition := range offsets {
			f.partitions = max(f.partitions, partition+1)
		}
	}
	return err
}

func (v *verifier) checkSnapshot(ctx context.Context, f *finding, partition int32, epoch int64) (segstore.Checked, error) {
	checked, err := v.Check(ctx, partition, epoch)
	f.damage = append(f.damage, checked.Damage...)
	if err != nil || checked.Header == nil {
		return checked, err
	}
	header, err := protocol.DecodeHeader(checked.Header)
	if err != nil {
		return checked, err
	}
	f.partitions = max(f.partitions, header.Partitions)
	if misfit := v.checkPlace(header, partition, f.cut); misfit != nil {
		f.damage = append(f.damage, v.Store.Damaged(checked.Path, misfit))
	}
	return checked, nil
}

func (v *verifier) checkPlace(h protocol.Header, partition int32, cut barrier.Offsets) error {
	if h.Partition != partition || v.job != "" && h.Job != v.job {
		return fmt.Errorf("it holds partition %d of job %q with id %s", h.Partition, h.Group, h.Job)
	}
	for _, topic := range slices.Sorted(maps.Keys(h.SourceOffsets())) {
		if at, want := h.Offsets[topic], cut[topic][partition]; cut != nil && at != want {
			return fmt.Errorf("it is at offset %d of topic %q, and its epoch's cut at %d", at, topic, want)
		}
	}
	return nil
}

func (v *verifier) blame(file *segstore.FileError, epochs ...int64) {
	epochs = append(append([]int64{}, epochs...), v.damage[file.Path].Epochs...)
	slices.Sort(epochs)
	v.damage[file.Path] = Damage{File: file.Path, Problem: file.Err.Error(), Epochs: slices.Compact(epochs)}
}
