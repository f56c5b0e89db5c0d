//go:build peers

// Package sqltest runs queries as jobs, and compares their output with the answers of PostgreSQL and DuckDB.
package sqltest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/state/spill"
)

// job runs every partition of a plan as members would, in a random order, over logs in memory.
type job struct {
	setting
	ctx     context.Context
	plan    *plan.Plan
	random  *rand.Rand
	members []*member
	output  map[string][]record.Out
	stored  int
	epoch   int64
}

// setting is how a job is run, none of which may change its answer.
type setting struct {
	partitions int
	seed       uint64
	// step is zero, or so short that a call does the least that it can.
	step   time.Duration
	budget *spill.Budget
}

type member struct {
	*exec.Partition
	unread  map[string][]record.In
	offsets map[string]int64
	state   map[string][]byte
	clock   progress.Clock
}

// change is a record of a table's topic. A stream's has no key, and a removal has no row.
type change struct {
	table    string
	key, row []byte
}

// mostTurns bounds the commits that a job may take to come to rest, and mostStored the bytes of all its commits.
const mostTurns, mostStored = 1000, 256 << 20

// now stands still, so that no input is ever quiet. It is after every event time.
var now = time.Unix(2_000_000_000, 0)

var errRestless = errors.New("the job does not come to rest")

// runJob starts a job for a function to drive. A panic in either is an error.
func runJob(ctx context.Context, compiled *plan.Plan, how setting, drive func(*job) error) (err error) {
	j := &job{setting: how, ctx: ctx, plan: compiled, random: rand.New(rand.NewPCG(how.seed, 0)), output: map[string][]record.Out{}}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		for _, m := range j.members {
			m.Close()
		}
	}()
	for range how.partitions {
		j.members = append(j.members, &member{unread: map[string][]record.In{}, offsets: map[string]int64{}, state: map[string][]byte{}})
	}
	for index := range j.members {
		if err := j.load(index); err != nil {
			return err
		}
	}
	return drive(j)
}

// load starts a partition from its last commit.
func (j *job) load(index int) (err error) {
	m := j.members[index]
	m.Close()
	env := exec.Environment{
		Partition: int32(index), Partitions: int32(j.partitions), Counts: map[string]int32{},
		Step: j.step, Budget: j.budget, KeepsClock: true, Now: func() time.Time { return now },
	}
	for _, topic := range j.plan.Reads() {
		env.Counts[topic] = env.Partitions
	}
	if m.Partition, err = exec.Open(j.plan, env); err != nil {
		return err
	}
	var clock progress.Clock
	stored, err := json.Marshal(m.clock)
	if err := cmp.Or(err, json.Unmarshal(stored, &clock)); err != nil {
		return err
	}
	return m.Load(j.ctx, j.plan.Shapes(), clock, maps.Clone(m.state))
}

func (m *member) append(topic string, key, value []byte) {
	m.unread[topic] = append(m.unread[topic], record.In{Key: key, Value: value, Offset: m.offsets[topic], TimestampMs: now.UnixMilli()})
	m.offsets[topic]++
}

// send puts changes on the topics that the job reads.
func (j *job) send(changes []change) {
	for _, c := range changes {
		if !slices.Contains(j.plan.Inputs, c.table) {
			continue
		}
		place := j.random.Uint32()
		if c.key != nil {
			place = crc32.ChecksumIEEE(c.key)
		}
		j.members[place%uint32(len(j.members))].append(c.table, c.key, c.row)
	}
}

// read gives a member up to so many records of a topic.
func (j *job) read(m *member, topic string, most int) (err error) {
	for left := min(most, len(m.unread[topic])); (left > 0 || m.IsBehind()) && err == nil; {
		taken := 0
		if input := slices.Index(j.plan.Inputs, topic); m.IsBehind() {
			err = m.CatchUp(j.ctx)
		} else if input >= 0 {
			taken, err = m.ProcessSome(j.ctx, input, m.unread[topic][:left])
		} else {
			taken, err = m.Receive(j.ctx, topic, m.unread[topic][:left], exchange.NoEpoch)
		}
		m.unread[topic], left, err = m.unread[topic][taken:], left-taken, cmp.Or(err, j.ctx.Err())
	}
	return err
}

func (j *job) commit(m *member, sealing exec.Sealing) (aligned bool, err error) {
	sealed, err := m.Seal(j.ctx, sealing)
	if err != nil {
		return false, err
	}
	if sealed.Counts.Late > 0 {
		return false, fmt.Errorf("%d rows were late", sealed.Counts.Late)
	}
	m.clock = sealed.Clock
	for node, changes := range sealed.State {
		m.state[node] = append(m.state[node], changes...)
		if j.stored += len(changes); j.stored > mostStored {
			return false, errors.New("the job's state is growing too large")
		}
	}
	for r := range sealed.Output.All() {
		if slices.Contains(j.plan.Repartitions, r.Topic) {
			j.members[r.Partition].append(r.Topic, nil, r.Value)
		} else {
			j.output[r.Topic] = append(j.output[r.Topic], r)
		}
	}
	if m.IsFull() {
		err = m.Evict()
	}
	return sealed.Aligned, err
}

// stumble lets random members read a part of what they have and commit, so that updates overtake each other. One then starts again.
func (j *job) stumble(turns int) error {
	index := 0
	for range turns {
		index = j.random.IntN(len(j.members))
		m := j.members[index]
		for _, topic := range j.shuffledTopics() {
			if err := j.read(m, topic, j.random.IntN(len(m.unread[topic])+1)); err != nil {
				return err
			}
		}
		if _, err := j.commit(m, exec.Sealing{Epoch: exchange.NoEpoch}); err != nil {
			return err
		}
	}
	return j.load(index)
}

func (j *job) shuffledTopics() []string {
	topics := j.plan.Reads()
	j.random.Shuffle(len(topics), func(a, b int) { topics[a], topics[b] = topics[b], topics[a] })
	return topics
}

func (m *member) hasWork() bool {
	for _, records := range m.unread {
		if len(records) > 0 {
			return true
		}
	}
	return m.IsBehind()
}

// settle runs until everything is read and committed.
func (j *job) settle() error { return j.rest(exec.Sealing{Epoch: exchange.NoEpoch}) }

// cut takes an epoch of a job that has settled.
func (j *job) cut(drain bool) error {
	j.epoch++
	return j.rest(exec.Sealing{Epoch: j.epoch, Drain: drain})
}

func (j *job) rest(sealing exec.Sealing) error {
	done := map[*member]bool{}
	for range mostTurns {
		rests := true
		for _, m := range j.members {
			if done[m] && !m.hasWork() {
				continue
			}
			rests = false
			for _, topic := range j.shuffledTopics() {
				if err := j.read(m, topic, len(m.unread[topic])); err != nil {
					return err
				}
			}
			own := sealing
			if done[m] {
				own = exec.Sealing{Epoch: exchange.NoEpoch}
			}
			aligned, err := j.commit(m, own)
			if err != nil {
				return err
			}
			done[m] = aligned || own.Epoch == exchange.NoEpoch
		}
		if rests {
			return nil
		}
	}
	return errRestless
}
