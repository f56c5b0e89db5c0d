package commit

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/topology"
)

var (
	seedCount = flag.Uint64("seeds", 20, "how many seeds the simulation tries")
	stride    = flag.Int("stride", 29, "put a fault at one step in this many")
	firstSeed = flag.Uint64("seed", 0, "the first seed; replay a failure with -seed N -seeds 1")
)

const simulatedJob = `
name: job
nodes:
  in: {source: {topics: [a, b], columns: {id: int64}, partitioned_by: [id]}}
  count: {from: in, aggregate: {by: [id], values: {n: count()}}}
  totals: {from: count, sink: {topic: totals}}
  copies: {from: in, sink: {topic: copies, raw: true}}
`

// stagedJob counts the same keys, after moving them twice.
const stagedJob = `
name: job
nodes:
  in: {source: {topics: [a, b], columns: {id: int64}}}
  spread: {from: in, repartition: {by: [__offset]}}
  count: {from: spread, aggregate: {by: [id], values: {n: count()}}}
  totals: {from: count, sink: {topic: totals}}
`

type statistics struct{ commits, complete, partial, restores, leasedReads, warmLoads, relays int }

type simulation struct {
	*scheduler
	plan          *plan.Plan
	partitions    int32
	epochInterval time.Duration
	world         *process
	kafka         *kafka
	root          *inode
	running       []*session
	commands      int
	withStandbys  bool
	// fanIn is small enough for a tree, in most runs.
	fanIn int32

	diskErrorRate, abortRate, lossRate float64
	diskFullUntil                      int

	checker    *Job
	truth      *control.State
	committed  map[int32]protocol.Header
	restoredTo map[int64]int64
	written    map[string]bool
	lastTotals map[int64]int64
	stats      statistics
	failure    error
}

func newSimulation(t *testing.T, seed uint64, partitions int32, members int, pipeline string) *simulation {
	job, err := topology.ParsePipeline("job", []byte(pipeline))
	require.NoError(t, err)
	s := &simulation{
		scheduler: &scheduler{random: rand.New(rand.NewPCG(seed, 0))}, plan: dataflow.PlanOf(job), partitions: partitions, fanIn: []int32{1, 1, 0, 2}[seed/4%4],
		root: newDirectory(), running: make([]*session, members), truth: control.New("job"),
		committed: map[int32]protocol.Header{}, restoredTo: map[int64]int64{}, written: map[string]bool{},
	}
	s.world = s.newProcess("world")
	s.world.immune = true
	s.kafka = &kafka{sim: s, logs: map[string][][]record.In{}, offsets: map[int32]map[string]protocol.Offset{}, owners: map[int32]*session{}}
	for partition := range partitions {
		s.kafka.offsets[partition] = map[string]protocol.Offset{}
	}
	for _, topic := range s.plan.Inputs {
		s.kafka.logs[topic] = make([][]record.In, partitions)
	}
	// Sometimes an input has grown, and its last partition sends without receiving.
	s.kafka.own, s.lastTotals = map[string][][]ownEntry{}, map[int64]int64{}
	for _, topic := range s.plan.Repartitions {
		s.kafka.own[topic] = make([][]ownEntry, max(1, partitions-int32(seed/6%2)))
	}
	s.checker = s.newJob(s.world, disk{root: s.root})
	require.NoError(t, s.checker.Store.Engine().SetIdentity(s.world.ctx, segstore.Identity{Group: "job", ID: "id"}))
	s.append(control.Identity{ID: "id", Store: s.checker.Store.Traits().Kind})
	s.spawn(s.world, s.kafka.keepGroup)
	return s
}

// run takes steps, restarting members that have died, until done or a failure.
func (s *simulation) run(done func() bool, after func(*process)) {
	for limit := s.steps + 30_000; s.failure == nil && !done(); {
		for i, m := range s.running {
			if m == nil || m.dead() && s.steps > m.diedAt+20 {
				s.running[i] = s.startMember()
			}
		}
		if after(s.step()); s.steps > limit {
			s.failf("the job makes no progress")
		}
	}
}

// finish ends the faults. The job must then catch up and take a complete epoch.
func (s *simulation) finish(t *testing.T, replay string) {
	s.diskErrorRate, s.abortRate, s.lossRate, s.diskFullUntil = 0, 0, 0, 0
	for complete := s.stats.complete; s.failure == nil && s.stats.complete == complete; {
		s.run(s.caughtUp, func(*process) {})
		complete = s.stats.complete
		verdicts := len(s.truth.Verdicts)
		s.request(control.Request{})
		s.run(func() bool { return len(s.truth.Verdicts) > verdicts && s.caughtUp() }, func(*process) {})
	}
	if s.failure == nil {
		s.checkStore()
	}
	trace := slices.Clone(s.trace)
	s.shutDown()
	require.NoError(t, s.failure, "%s\n%s", replay, strings.Join(trace[max(0, len(trace)-60):], "\n"))
}

// cutPower kills every process, and the disk forgets what was not synced.
func (s *simulation) cutPower() {
	s.notef("the power fails")
	for _, p := range s.processes {
		if !p.immune {
			s.crash(p)
		}
	}
	s.root.loseUnsynced(s.scheduler)
}

func simulateAtRandom(t *testing.T, seed uint64) *simulation {
	s := newSimulation(t, seed, 1+int32(seed%3), 2+int(seed/2%2), []string{simulatedJob, stagedJob}[seed%2])
	s.withStandbys = seed%5 != 4
	s.epochInterval = time.Duration(100+s.random.IntN(600)) * stepTime
	s.diskErrorRate, s.abortRate, s.lossRate = s.random.Float64()*0.01, s.random.Float64()*0.1, s.random.Float64()*0.02
	events := []struct {
		every int // steps, on average
		do    func()
	}{
		{40, func() { s.produce(3) }},
		{400, s.movePartition},
		{900, func() { s.request(control.Request{}) }},
		{900, s.declareCut},
		{1200, s.restore},
		{1200, s.readSlowly},
		{2500, s.cutPower},
		{3000, func() { s.diskFullUntil = s.steps + s.random.IntN(400) }},
	}
	s.run(func() bool { return s.steps > 8000 }, func(ran *process) {
		for _, event := range events {
			if s.random.IntN(event.every) == 0 {
				event.do()
			}
		}
		if fault := s.random.IntN(1500); ran != nil && !ran.immune && fault == 0 {
			s.crash(ran)
		} else if ran != nil && !ran.immune && fault <= 2 {
			s.freeze(ran, s.random.IntN(2500))
		}
	})
	s.finish(t, fmt.Sprintf("replay with -seed %d -seeds 1", seed))
	return s
}

func TestSimulationAtRandom(t *testing.T) {
	t.Parallel()
	var total statistics
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		stats := simulateAtRandom(t, seed).stats
		total = statistics{
			total.commits + stats.commits, total.complete + stats.complete, total.partial + stats.partial,
			total.restores + stats.restores, total.leasedReads + stats.leasedReads, total.warmLoads + stats.warmLoads, total.relays + stats.relays,
		}
	}
	t.Logf("%+v", total)
	if *seedCount >= 20 {
		require.NotContains(t, []int{total.complete, total.partial, total.restores, total.leasedReads, total.warmLoads, total.relays}, 0, "part of the protocol went untried")
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	t.Parallel()
	require.Equal(t, simulateAtRandom(t, 5).trace, simulateAtRandom(t, 5).trace)
}

// simulateStory plays one short story that has every part of the protocol in
// it, with a fault for whoever takes step number at. It returns its steps.
func simulateStory(t *testing.T, pipeline string, fanIn int32, at int, fault func(*simulation, *process)) (steps int) {
	s := newSimulation(t, *firstSeed, 2, 2, pipeline)
	s.fanIn = fanIn
	count := func(ran *process) {
		if ran != nil && !ran.immune && !ran.dead() {
			if steps++; steps == at {
				fault(s, ran)
			}
		}
	}
	cut := func() { s.produce(4); s.request(control.Request{}) }
	for _, chapter := range []func(){cut, s.movePartition, s.declareCut, s.restore, cut} {
		verdicts := len(s.truth.Verdicts)
		chapter()
		s.produce(2)
		soonest := s.steps + 60
		s.run(func() bool { return s.caughtUp() && (len(s.truth.Verdicts) > verdicts || s.steps > soonest) }, count)
		if at > 0 && steps > at+200 {
			break
		}
	}
	s.finish(t, fmt.Sprintf("the fault came at step %d of -seed %d", at, *firstSeed))
	return steps
}

func TestSimulationWithAFaultAtEveryStep(t *testing.T) {
	for name, fault := range map[string]func(*simulation, *process){
		"crash":     func(s *simulation, p *process) { s.crash(p) },
		"freeze":    func(s *simulation, p *process) { s.freeze(p, 2*transactionTimeout) },
		"power cut": func(s *simulation, _ *process) { s.cutPower() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, pipeline := range []string{simulatedJob, stagedJob} {
				steps := simulateStory(t, pipeline, 0, 0, nil)
				for at := 1 + len(name)%*stride; at <= steps; at += *stride {
					simulateStory(t, pipeline, 0, at, fault)
				}
			}
		})
	}
}

func TestRelaysSurviveACrashAtEveryStep(t *testing.T) {
	t.Parallel()
	for at, steps := 1, simulateStory(t, stagedJob, 1, 0, nil); at <= steps; at += *stride {
		simulateStory(t, stagedJob, 1, at, (*simulation).crash)
	}
}

func TestResumingFromExpiredOffsetsSurvivesACrashAtEveryStep(t *testing.T) {
	t.Parallel()
	for at := 1; at < 150; at += 1 + *stride/4 {
		s := newSimulation(t, *firstSeed, 1, 1, simulatedJob)
		s.produce(5)
		s.run(s.caughtUp, func(*process) {})
		first := s.running[0]
		s.movePartition()
		s.run(func() bool { return len(first.revoking) == 0 && len(s.kafka.open) == 0 }, func(*process) {})
		s.crash(first.process)
		s.kafka.offsets[0] = map[string]protocol.Offset{}
		s.produce(5)
		steps := 0
		s.run(s.caughtUp, func(ran *process) {
			if ran != nil && !ran.immune && !ran.dead() && len(s.running[0].tasks) > 0 {
				if steps++; steps == at {
					s.crash(ran)
				}
			}
		})
		s.finish(t, fmt.Sprint("the crash came at step ", at))
	}
}
