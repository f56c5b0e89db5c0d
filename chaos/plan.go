package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// kind is a kind of fault. Its inject returns only once the fault has really
// happened, and says which variant it was.
type kind struct {
	name   string
	weight int
	inject func(*trial, *rand.Rand) (variant string, err error)
}

const fullDisk = "full-disk"

// kinds weights brokers low because a restart takes many seconds.
var kinds = []kind{
	{"kill", 14, (*trial).killMember},
	{"freeze", 4, freezeAt(nil)},
	{"freeze-before-transaction", 6, freezeAt(&beforeTransaction)},
	{"freeze-before-offsets", 6, freezeAt(&beforeOffsets)},
	{"freeze-before-endtxn", 6, freezeAt(&beforeEnd)},
	{"rolling-restart", 4, (*trial).rollMembers},
	{"resize", 8, (*trial).resize},
	{"kill-broker", 1, (*trial).killAnyBroker},
	{"kill-group-coordinator", 1, (*trial).killGroupCoordinator},
	{"kill-txn-coordinator", 1, (*trial).killTransactionCoordinator},
	{"lost-endtxn-reply", 10, (*trial).loseEndReply},
	{"store-errors", 10, breakStore(failStore)},
	{fullDisk, 7, breakStore(fillDisk)},
	{"cut", 11, (*trial).cut},
	{"restore", 11, (*trial).restore},
}

func kindsNamed(names []string) (chosen []kind, err error) {
	var known []string
	for _, k := range kinds {
		known = append(known, k.name)
	}
	for _, name := range names {
		at := slices.Index(known, name)
		if at < 0 {
			return nil, fmt.Errorf("there is no fault %q: choose from %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, kinds[at])
	}
	return chosen, nil
}

// fault is one planned injection, which starts after a delay from its group's start.
type fault struct {
	kind
	delay time.Duration
	seed  uint64
}

// plan deals count faults into groups that overlap. Every kind comes once before any comes twice.
func plan(random *rand.Rand, kinds []kind, count int) (groups [][]fault) {
	var weighted []kind
	for _, k := range kinds {
		weighted = append(weighted, slices.Repeat([]kind{k}, k.weight)...)
	}
	deck := slices.Clone(kinds)
	for len(deck) < count {
		deck = append(deck, oneOf(random, weighted...))
	}
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	for deck = deck[:count]; len(deck) > 0; {
		group := make([]fault, min(len(deck), 3+random.IntN(5)))
		for i := range group {
			group[i] = fault{deck[i], upTo(random, 2*time.Second), random.Uint64()}
		}
		groups, deck = append(groups, group), deck[len(group):]
	}
	return groups
}
