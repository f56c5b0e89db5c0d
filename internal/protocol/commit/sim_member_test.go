package commit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// session drives the protocol as a member does, without the goroutines.
type session struct {
	*process
	sim       *simulation
	job       *Job
	tasks     map[int32]*task
	standbys  map[int32]*standby
	revoking  []int32
	lastHeard int
	lastTxn   *transaction
}

type task struct {
	owner        *Owner
	ctx          context.Context
	stop         context.CancelFunc
	runner       *actor
	offsets      map[string]int64 // where its fetcher stands
	rounds, seen int
}

// newJob gives a process its own way to the store and its own reading of the control topic.
func (s *simulation) newJob(p *process, through disk) *Job {
	ids := 0
	store := segstore.New(dirbucket.NewOn(through, "/state"), segstore.Options{
		KeepEpochs: 2, MergeAfter: 4, LeaseTTL: 100 * time.Hour, Holder: p.name, Now: s.now,
		// Every other process writes a base where the rest would merge one.
		RebaseAfterBytes: int64(p.name[len(p.name)-1] % 2),
		// Some keep every commit's nodes apart from its head, as all do with large ones.
		LargeBytes: int64(p.name[len(p.name)-1] % 3 / 2),
		NewID:      func() string { ids++; return p.name + "x" + itoa(ids) },
	})
	log := &controlReader{kafka: s.kafka, ctl: control.New(s.plan.Name)}
	s.spawn(p, log.follow)
	topics := map[string]protocol.Topic{}
	for _, name := range s.plan.Inputs {
		topics[name] = protocol.Topic{Partitions: s.partitions}
	}
	for name, logs := range s.kafka.own {
		topics[name] = protocol.Topic{Partitions: int32(len(logs))}
	}
	return &Job{
		Plan: s.plan, Store: backend.Of(segstore.FacadeOf(store), nil), Broker: s.kafka, Log: log, Logger: s.countingLogger(), Now: s.now,
		InParallel: s.inParallel, Topics: topics, EpochInterval: s.epochInterval, EpochTimeout: 1500 * stepTime, FanIn: s.fanIn,
	}
}

func (s *simulation) inParallel(n int, do func(int)) {
	for _, i := range s.random.Perm(n) {
		do(i)
	}
}

func (s *simulation) startMember() *session {
	m := &session{process: s.newProcess("member"), sim: s, tasks: map[int32]*task{}, standbys: map[int32]*standby{}, lastHeard: s.steps}
	m.job = s.newJob(m.process, disk{s.root, s})
	s.kafka.members = append(s.kafka.members, m)
	s.spawn(m.process, m.run)
	return m
}

// survive passes over passing faults. Nothing that the simulation does may be fatal.
func (m *session) survive(err error) {
	if fatal.Is(err) && !m.dead() {
		m.sim.failf("%s stops: %v", m.name, err)
	}
	if errors.Is(err, ErrUnknown) {
		m.sim.crash(m.process)
	}
}

func (m *session) run() {
	s, k := m.sim, m.sim.kafka
	for s.sleep(12) == nil {
		// A member that was dropped goes on for a while before it hears.
		if !slices.Contains(k.members, m) && s.random.IntN(6) == 0 {
			s.crash(m.process)
		}
		for partition := range s.partitions {
			if k.owners[partition] == m && m.tasks[partition] == nil {
				m.tasks[partition] = m.startTask(partition)
			} else if s.withStandbys && m.tasks[partition] == nil && m.standbys[partition] == nil {
				m.standbys[partition] = m.startStandby(partition)
			}
		}
		if len(m.revoking) > 0 {
			m.handOver(m.revoking[0])
			m.revoking = m.revoking[1:]
		}
		var owners []*Owner
		for _, partition := range slices.Sorted(maps.Keys(m.tasks)) {
			owners = append(owners, m.tasks[partition].owner)
		}
		commit := m.job.Commit
		if slices.ContainsFunc(owners, (*Owner).HasToRelay) && s.random.IntN(2) == 0 {
			owners, commit = slices.DeleteFunc(owners, func(o *Owner) bool { return !o.HasToRelay() }), m.job.CommitSome
			s.stats.relays++
		}
		_, err := commit(m.ctx, owners, k.transact(m))
		m.survive(err)
		for _, t := range m.tasks {
			t.rounds++
		}
	}
}

func (m *session) handOver(partition int32) {
	t, k := m.tasks[partition], m.sim.kafka
	if t == nil {
		return
	}
	delete(m.tasks, partition)
	if t.stop(); m.sim.await(func() bool { return t.runner.done }) != nil {
		return
	}
	if m.survive(m.job.Release(m.ctx, []*Owner{t.owner}, k.transact(m))); !m.dead() && k.owners[partition] == m {
		m.sim.notef("%s releases partition %d", m.name, partition)
		delete(k.owners, partition)
	}
}

func (m *session) startTask(partition int32) *task {
	s, t := m.sim, &task{owner: m.job.NewOwner(partition)}
	t.ctx, t.stop = context.WithCancel(m.ctx)
	warm := m.standbys[partition]
	delete(m.standbys, partition)
	t.runner = s.spawn(m.process, func() {
		if warm != nil {
			t.owner.Inherit(warm.yield(s))
		}
		for s.sleep(10) == nil && t.ctx.Err() == nil {
			offsets, err := t.owner.Advance(t.ctx)
			if offsets != nil {
				t.offsets = offsets
			}
			if t.ctx.Err() == nil {
				m.survive(err)
				m.feed(t)
			}
		}
	})
	s.spawn(m.process, func() {
		for s.await(func() bool { return t.rounds > t.seen || t.ctx.Err() != nil }) == nil && t.ctx.Err() == nil {
			t.seen = t.rounds
			_ = t.owner.Tidy(t.ctx) // a member only warns; the checker sees any damage
		}
	})
	return t
}

func (m *session) feed(t *task) {
	s := m.sim
	for _, topic := range slices.Sorted(maps.Keys(t.offsets)) {
		records, next := s.kafka.fetch(topic, t.owner.Partition, t.offsets[topic], s.random.IntN(4))
		if next == t.offsets[topic] {
			continue
		}
		fed, err := t.owner.Feed(m.ctx, topic, records, next, 0)
		if m.survive(err); fed.Taken < len(records) {
			t.offsets[topic] = records[fed.Taken].Offset
		} else if !fed.Held {
			t.offsets[topic] = next
		} else if fed.Taken > 0 {
			t.offsets[topic] = records[fed.Taken-1].Offset + 1
		}
	}
}
