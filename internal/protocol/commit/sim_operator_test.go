package commit

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
)

// What people and producers do to a running job.

func (s *simulation) produce(records int) {
	for range records {
		topic, key := s.plan.Inputs[s.random.IntN(len(s.plan.Inputs))], s.random.Int32N(3*s.partitions)
		log := &s.kafka.logs[topic][key%s.partitions]
		*log = append(*log, record.In{Offset: int64(len(*log)), Value: fmt.Appendf(nil, `{"id":%d}`, key)})
	}
}

func (s *simulation) request(r control.Request) {
	r.ID = fmt.Sprint("request", len(s.kafka.control))
	s.notef("request %s: cut at %v, or restore %v", r.ID, r.Target, r.Restore)
	s.append(r)
}

func (s *simulation) append(entry control.Entry) {
	r := control.Encode(s.plan.Name, entry)
	s.kafka.control = append(s.kafka.control, controlEntry{Record: r})
	s.ok(s.truth.Apply(r))
}

// declareCut names offsets near the inputs' ends, which some owners may have passed.
func (s *simulation) declareCut() {
	target := barrier.Offsets{}
	s.produce(4)
	for _, topic := range s.plan.Inputs {
		for partition, log := range s.kafka.logs[topic] {
			target.Set(topic, int32(partition), int64(max(0, len(log)-s.random.IntN(2))))
		}
	}
	s.request(control.Request{Target: target})
}

func (s *simulation) movePartition() {
	partition := s.random.Int32N(s.partitions)
	if m := s.kafka.owners[partition]; m != nil {
		m.revoking = append(m.revoking, partition)
	}
}

// withOldestEpoch runs a command, in a process of its own, on the epoch that retention will take next.
func (s *simulation) withOldestEpoch(kind string, command func(p *process, job *Job, epoch int64) error) {
	p := s.newProcess(kind)
	job := s.newJob(p, disk{s.root, s})
	s.commands++
	s.spawn(p, func() {
		defer func() { s.commands--; p.kill() }()
		if job.Log.Sync(p.ctx) != nil {
			return
		}
		epochs, err := job.Store.Engine().CompleteEpochs(p.ctx)
		if err == nil && len(epochs) > 0 {
			err = command(p, job, epochs[0])
		}
		if err != nil && !p.dead() && p.storeErrs == 0 && !errors.Is(err, statestore.ErrNotRetained) {
			s.failf("%s: %v", p.name, err)
		}
	})
}

func (s *simulation) restore() {
	s.withOldestEpoch("restorer", func(p *process, job *Job, epoch int64) error {
		verdict, _ := s.truth.Verdict(epoch)
		restore, lease, err := job.PrepareRestore(p.ctx, verdict.Cut)
		if err != nil {
			return err
		}
		if s.await(nil) == nil {
			s.request(control.Request{Restore: restore})
		}
		return lease.Close()
	})
}

// readSlowly holds a lease while later epochs come and go.
func (s *simulation) readSlowly() {
	s.withOldestEpoch("reader", func(p *process, job *Job, epoch int64) error {
		lease, err := job.Store.Retain(p.ctx, epoch)
		if err != nil {
			return err
		}
		if s.sleep(1500) == nil {
			s.checkEpoch(epoch)
			s.stats.leasedReads++
		}
		return lease.Close()
	})
}
