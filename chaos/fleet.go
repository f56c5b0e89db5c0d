package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/varve-stream/varve/barrier"
)

// With fewer members than partitions, every member has commits for a fault to land in.
const fewestMembers, firstMembers, mostMembers = 3, 4, partitions - 1

// fleet is the job's members. A fault claims a member before it holds or ends it.
type fleet struct {
	spawn func() (*process, error)

	mu      sync.Mutex
	members []*process
	claimed map[*process]bool
}

func (f *fleet) add() (*process, error) {
	member, err := f.spawn()
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members = append(f.members, member)
	return member, nil
}

func (f *fleet) drop(member *process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members = slices.DeleteFunc(f.members, func(m *process) bool { return m == member })
	delete(f.claimed, member)
}

func (f *fleet) replace(member *process) (*process, error) {
	defer f.drop(member)
	return f.add()
}

func (f *fleet) all() []*process {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.members)
}

// claim waits for a member that has joined and that no other fault is using.
func (f *fleet) claim(ctx context.Context, random *rand.Rand) (member *process, err error) {
	pick := random.Uint32()
	err = await(ctx, "a member to be free", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		free := slices.DeleteFunc(slices.Clone(f.members), func(m *process) bool { return f.claimed[m] || !m.hasJoined() })
		if len(free) > 0 {
			member = free[pick%uint32(len(free))]
			f.claimed[member] = true
		}
		return member != nil
	})
	return member, err
}

// claimOne claims that very member, unless it has gone or is in use.
func (f *fleet) claimOne(member *process) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	free := slices.Contains(f.members, member) && !f.claimed[member] && member.hasJoined()
	if free {
		f.claimed[member] = true
	}
	return free
}

func (f *fleet) free(member *process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.claimed, member)
}

// ownerOf returns the member that last said it was running a partition, or nil.
func (f *fleet) ownerOf(partition int32) *process {
	for _, member := range f.all() {
		for _, p := range member.loaded() {
			if p.Partition == partition {
				return member
			}
		}
	}
	return nil
}

// runsWithout reports whether the other members have loaded all that a frozen one had.
func (f *fleet) runsWithout(frozen *process) bool {
	taken := map[int32]bool{}
	for _, member := range f.all() {
		for _, p := range member.loaded() {
			taken[p.Partition] = taken[p.Partition] || member != frozen
		}
	}
	for _, p := range frozen.loaded() {
		if !taken[p.Partition] {
			return false
		}
	}
	return true
}

// hasCommitted reports whether every member is at work, and every partition has committed up to the offsets.
func (f *fleet) hasCommitted(offsets barrier.Offsets) bool {
	reached := map[int32]bool{}
	for _, member := range f.all() {
		loaded := member.loaded()
		if len(loaded) == 0 {
			return false
		}
		for _, p := range loaded {
			if p.Partition < partitions { // a repartition may have more than the inputs
				reached[p.Partition] = true
			}
			for topic := range offsets {
				if p.Offsets[topic] < offsets[topic][p.Partition] {
					return false
				}
			}
		}
	}
	return len(reached) == partitions
}
