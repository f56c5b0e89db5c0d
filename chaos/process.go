package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/varve-stream/varve/runner"
)

// process is the harness's handle on a child.
type process struct {
	name, logPath string
	command       *exec.Cmd
	// doomed is set before the harness ends the child.
	doomed atomic.Bool
	// exitErr may be read once exited is closed.
	exited  chan struct{}
	exitErr error

	mu              sync.Mutex
	orders          *json.Encoder
	lastOrder       int64
	landed          map[int64]bool
	status          runner.Status
	hasOwned        bool
	transactionalID string
}

// spawn starts a child, which ends with the trial at the latest.
func (t *trial) spawn(name string, call *call) (*process, error) {
	name = fmt.Sprintf("%s-%03d", name, t.spawned.Add(1))
	p := &process{name: name, logPath: filepath.Join(t.site.Dir, name+".log"), exited: make(chan struct{}), landed: map[int64]bool{}}
	self, selfErr := os.Executable()
	encoded, encodeErr := json.Marshal(role{t.site, call})
	log, logErr := os.Create(p.logPath)
	if err := errors.Join(selfErr, encodeErr, logErr); err != nil {
		return nil, err
	}
	defer log.Close()
	p.command = exec.CommandContext(t.ctx, self)
	p.command.Env, p.command.Stderr = append(os.Environ(), roleVariable+"="+string(encoded)), log
	// In its own group it does not see the terminal's Ctrl-C, which would look like an exit by itself.
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// SIGQUIT leaves every goroutine's stack in the log, and SIGKILL follows.
	p.command.Cancel, p.command.WaitDelay = func() error { return p.command.Process.Signal(syscall.SIGQUIT) }, time.Second
	stdin, inErr := p.command.StdinPipe()
	stdout, outErr := p.command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.orders = json.NewEncoder(stdin)
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	t.background.Go(func() {
		p.follow(stdout, t.auditor)
		p.exitErr = p.command.Wait()
		close(p.exited)
		if call == nil && !p.doomed.Load() {
			t.fail(fmt.Errorf("%s exited by itself: %s", name, p.lastWords()))
		}
	})
	return p, nil
}

// follow returns when the child has closed its output, perhaps in the middle of an event.
func (p *process) follow(stdout io.Reader, auditor *auditor) {
	for events := json.NewDecoder(stdout); ; {
		var e event
		if events.Decode(&e) != nil {
			return
		}
		p.mu.Lock()
		switch {
		case e.Landed != 0:
			p.landed[e.Landed] = true
		case e.Status != nil:
			p.status = *e.Status
			p.hasOwned = p.hasOwned || len(p.status.Partitions) > 0
		case e.TransactionalID != "":
			p.transactionalID = e.TransactionalID
		default:
			auditor.hear(e)
		}
		p.mu.Unlock()
	}
}

// send returns the order with its ID.
func (p *process) send(o order) order {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o.ID == 0 {
		p.lastOrder++
		o.ID = p.lastOrder
	}
	_ = p.orders.Encode(o) // fails only if the child has ended, which is judged elsewhere
	return o
}

func (p *process) release(o order) { p.send(order{ID: o.ID, Action: release}) }

func (p *process) hasLanded(o order) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.landed[o.ID]
}

// inject sends an order and waits until it has taken effect.
func (p *process) inject(ctx context.Context, o order) (order, error) {
	o = p.send(o)
	return o, await(ctx, fmt.Sprintf("%s to carry out order %d", p.name, o.ID), func() bool { return p.hasLanded(o) })
}

// loaded returns the partitions that the member last said it was running.
func (p *process) loaded() (running []runner.PartitionStatus) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, partition := range p.status.Partitions {
		if !partition.Loading {
			running = append(running, partition)
		}
	}
	return running
}

func (p *process) hasJoined() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hasOwned
}

func (p *process) producer() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.transactionalID
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) signal(s syscall.Signal) {
	_ = p.command.Process.Signal(s) // fails only if the child has ended, which is judged elsewhere
}

func (p *process) kill() {
	p.doomed.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// stop asks a member to hand over and leave, which it must do without an error.
func (p *process) stop(ctx context.Context) error {
	p.doomed.Store(true)
	p.signal(syscall.SIGTERM)
	if err := await(ctx, p.name+" to stop", p.hasExited); err != nil {
		return err
	}
	if p.exitErr != nil {
		return fmt.Errorf("%s did not stop cleanly: %s", p.name, p.lastWords())
	}
	return nil
}

// lastWords returns how a child exited, and the last line of its log.
func (p *process) lastWords() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		log = []byte(err.Error())
	}
	log = bytes.TrimSpace(log)
	return fmt.Sprintf("%v: %s", p.command.ProcessState, log[bytes.LastIndexByte(log, '\n')+1:])
}
