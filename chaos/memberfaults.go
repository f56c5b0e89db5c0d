package main

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const anyMoment = "at any moment"

// holdMember claims a member and, given a moment, holds one of its commits there. The caller frees it.
func (t *trial) holdMember(random *rand.Rand, at *moment) (member *process, held order, variant string, err error) {
	if member, err = t.fleet.claim(t.ctx, random); err != nil || at == nil {
		return member, held, anyMoment, err
	}
	held, err = member.inject(t.ctx, at.hold)
	return member, held, at.name, err
}

func (t *trial) killMember(random *rand.Rand) (string, error) {
	member, _, variant, err := t.holdMember(random, oneOf(random, nil, &beforeTransaction, &beforeOffsets, &beforeEnd, &afterEnd))
	if err != nil {
		return "", err
	}
	t.log.Printf("killing %s %s", member.name, variant)
	member.kill()
	_, err = t.fleet.replace(member)
	return variant, err
}

// freezeAt stops a member until the group has dropped it. On thawing, its
// heartbeat is held back, so that only Kafka's fencing stands in its commit's way.
func freezeAt(at *moment) func(*trial, *rand.Rand) (string, error) {
	return func(t *trial, random *rand.Rand) (string, error) {
		member, held, when, err := t.holdMember(random, at)
		if err != nil {
			return "", err
		}
		defer t.fleet.free(member)
		heartbeat := member.send(order{Action: holdRequest, Key: kmsg.Heartbeat})
		defer member.release(heartbeat)
		// A member in the middle of a rebalance sends none.
		within(t.ctx, 300*time.Millisecond, func() bool { return member.hasLanded(heartbeat) })
		t.log.Printf("freezing %s %s", member.name, when)
		member.signal(syscall.SIGSTOP)
		if err := sleep(t.ctx, sessionTimeout+100*time.Millisecond); err != nil {
			return "", err
		}
		// Offsets that are already sent keep the next owner waiting, so a short
		// freeze before EndTxn commits after the member has lost its place.
		limit := 4 * time.Second
		if at == &beforeEnd {
			limit = upTo(random, limit)
		}
		variant := "thawed before a takeover"
		if within(t.ctx, limit, func() bool { return t.fleet.runsWithout(member) }) {
			variant = "thawed after a takeover"
		}
		member.signal(syscall.SIGCONT)
		member.release(held)
		t.log.Printf("%s %s", member.name, variant)
		return variant, sleep(t.ctx, time.Second)
	}
}

// rollMembers restarts each member in turn, except those that another fault has taken.
func (t *trial) rollMembers(random *rand.Rand) (string, error) {
	first, err := t.fleet.claim(t.ctx, random)
	if err != nil {
		return "", err
	}
	rest := t.fleet.all()
	if err := t.restartMember(first); err != nil {
		return "", err
	}
	for _, member := range rest {
		if !t.fleet.claimOne(member) {
			continue
		}
		if err := t.restartMember(member); err != nil {
			return "", err
		}
	}
	return "", nil
}

func (t *trial) restartMember(member *process) error {
	t.log.Printf("restarting %s", member.name)
	if err := member.stop(t.ctx); err != nil {
		return err
	}
	next, err := t.fleet.replace(member)
	if err != nil {
		return err
	}
	return await(t.ctx, next.name+" to join", next.hasJoined)
}

func (t *trial) resize(random *rand.Rand) (string, error) {
	t.resizing.Lock()
	defer t.resizing.Unlock()
	if grow := random.IntN(2) == 0; t.size == fewestMembers || grow && t.size < mostMembers {
		t.size++
		_, err := t.fleet.add()
		return "added", err
	}
	t.size--
	member, err := t.fleet.claim(t.ctx, random)
	if err != nil {
		return "", err
	}
	defer t.fleet.drop(member)
	t.log.Printf("removing %s", member.name)
	return "removed", member.stop(t.ctx)
}

func (t *trial) loseEndReply(random *rand.Rand) (string, error) {
	member, err := t.fleet.claim(t.ctx, random)
	if err != nil {
		return "", err
	}
	defer t.fleet.free(member)
	_, err = member.inject(t.ctx, order{Action: loseReply, Key: kmsg.EndTxn})
	return "", err
}

// breakStore strikes every member that has joined, whatever else is happening to it.
func breakStore(how action) func(*trial, *rand.Rand) (string, error) {
	return func(t *trial, random *rand.Rand) (string, error) {
		t.breakingStore.Lock()
		defer t.breakingStore.Unlock()
		seed, orders := random.Uint64(), map[*process]order{}
		defer func() {
			for member, o := range orders {
				member.release(o)
			}
		}()
		if err := await(t.ctx, "a member to meet the broken store", func() bool {
			members := t.fleet.all()
			for _, member := range members {
				if _, told := orders[member]; !told && member.hasJoined() {
					orders[member] = member.send(order{Action: how, Seed: seed + uint64(len(orders))})
				}
			}
			return slices.ContainsFunc(members, func(m *process) bool { return m.hasLanded(orders[m]) })
		}); err != nil {
			return "", err
		}
		return "", sleep(t.ctx, 300*time.Millisecond+upTo(random, 1500*time.Millisecond))
	}
}
