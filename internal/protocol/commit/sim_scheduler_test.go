package commit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// The simulation runs this package, the control state and the file store as they are,
// over a model of Kafka and of a disk. Everything that waits is a coroutine and
// one seeded generator picks which runs next, so a seed replays exactly.

var errDead = errors.New("the process has died")

// stepTime is the simulated time that each step takes.
const stepTime = 100 * time.Millisecond

// process is something that crashes or freezes as a whole.
type process struct {
	name      string
	ctx       context.Context
	kill      context.CancelFunc
	thawsAt   int
	immune    bool // part of the world, not of the product
	diedAt    int
	storeErrs int // errors injected so far
}

func (p *process) dead() bool { return p.ctx.Err() != nil }

type actor struct {
	*process
	resume func() (struct{}, bool)
	pause  func(struct{}) bool
	ready  func() bool // nil when it can always run
	done   bool
}

type scheduler struct {
	random    *rand.Rand
	steps     int
	skipped   time.Duration
	actors    []*actor
	current   *actor
	processes []*process
	trace     []string
}

func (s *scheduler) now() time.Time {
	return time.Unix(1_700_000_000, 0).Add(time.Duration(s.steps)*stepTime + s.skipped)
}

func (s *scheduler) notef(format string, args ...any) {
	s.trace = append(s.trace, fmt.Sprintf("%5d ", s.steps)+fmt.Sprintf(format, args...))
}

func (s *scheduler) newProcess(kind string) *process {
	p := &process{name: fmt.Sprint(kind, len(s.processes))}
	p.ctx, p.kill = context.WithCancel(context.Background())
	s.processes = append(s.processes, p)
	return p
}

func (s *scheduler) spawn(p *process, body func()) *actor {
	a := &actor{process: p}
	a.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		a.pause = yield
		body()
	})
	s.actors = append(s.actors, a)
	return a
}

// await lets others run, and comes back when ready. It fails once the process is dead.
func (s *scheduler) await(ready func() bool) error {
	a := s.current
	if a.dead() {
		return errDead
	}
	a.ready = ready
	if a.pause(struct{}{}); a.dead() {
		return errDead
	}
	return nil
}

// sleep waits for up to that many steps.
func (s *scheduler) sleep(most int) error {
	until := s.steps + s.random.IntN(most+1)
	return s.await(func() bool { return s.steps >= until })
}

// step runs one actor up to its next wait, and returns its process.
func (s *scheduler) step() *process {
	s.steps++
	var runnable []*actor
	for _, a := range s.actors {
		if a.dead() || s.steps >= a.thawsAt && (a.ready == nil || a.ready()) {
			runnable = append(runnable, a)
		}
	}
	if len(runnable) == 0 {
		return nil
	}
	a := runnable[s.random.IntN(len(runnable))]
	s.current = a
	if _, alive := a.resume(); !alive {
		a.done = true
		s.actors = slices.DeleteFunc(s.actors, func(other *actor) bool { return other == a })
	}
	s.current = nil
	return a.process
}

func (s *scheduler) crash(p *process) {
	if !p.dead() {
		s.notef("%s dies", p.name)
		p.diedAt = s.steps
		p.kill()
	}
}

func (s *scheduler) freeze(p *process, steps int) {
	s.notef("%s freezes for %d steps", p.name, steps)
	p.thawsAt = s.steps + steps
}

// shutDown ends every coroutine.
func (s *scheduler) shutDown() {
	for len(s.actors) > 0 {
		for _, p := range s.processes {
			p.kill()
		}
		s.step()
	}
}
