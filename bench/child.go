package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/tools/devbroker"
)

const (
	// taskVariable carries a task as JSON, and makes this program a child that does it.
	taskVariable = "VARVE_BENCH_TASK"

	brokerRole  = "broker"
	bareRole    = "bare"
	jobRole     = "job"
	backlogRole = "backlog"
	exportRole  = "export"
	blowupRole  = "blowup"
)

// input describes a topic of bids.
type input struct {
	Topic         string
	Records, Keys int
	// EveryKey makes the first bids one for each key.
	EveryKey bool
	// Scattered puts those first bids in no order. HotKeys, if set, get nine in ten of the rest.
	Scattered bool
	HotKeys   int
	// Uneven places bids by time, where they are otherwise placed by auction.
	Uneven bool
	// Format is empty for JSON.
	Format string
}

// task is what a child is told.
type task struct {
	Role    string
	Brokers []string
	Input   input
	Shape   shape
	// Job is new for each run, and is the prefix of all its topics.
	Job         string
	StateDir    string
	ProfileFile string
	// StateMemory, if set, is the member's budget.
	StateMemory int64
	// Serves makes a member answer HTTP. Epoch is the one to export.
	Serves bool
	Epoch  int64
	// Blowup names the job of the blowup role.
	Blowup string
}

func (t task) outputTopic() string { return t.Job + "-totals" }

// command returns the child for a task, and a pipe whose closing ends it. The
// pipe also closes when the harness dies, so no child outlives it.
func (t task) command(ctx context.Context) (*exec.Cmd, io.Closer, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	encoded, err := json.Marshal(t)
	if err != nil {
		return nil, nil, err
	}
	child := exec.CommandContext(ctx, self)
	child.Env, child.Stderr = append(os.Environ(), taskVariable+"="+string(encoded)), os.Stderr
	lifeline, err := child.StdinPipe()
	return child, lifeline, err
}

// sample is the cost of one run, from the process's start to its exit.
type sample struct {
	CPUSeconds  float64 `json:"cpu_seconds"`
	WallSeconds float64 `json:"wall_seconds"`
	// PeakBytes is 0 where the system does not say.
	PeakBytes float64 `json:"peak_bytes"`
	// Outputs counts the verified output records.
	Outputs int `json:"outputs"`
}

func (t task) measure(ctx context.Context) (s sample, err error) {
	child, _, err := t.command(ctx)
	if err != nil {
		return s, err
	}
	start := time.Now()
	answer, err := child.Output()
	if err != nil {
		return s, fmt.Errorf("the measured process failed: %w", errors.Join(err, context.Cause(ctx)))
	}
	s.WallSeconds = time.Since(start).Seconds()
	s.CPUSeconds = (child.ProcessState.UserTime() + child.ProcessState.SystemTime()).Seconds()
	return s, json.Unmarshal(answer, &s.PeakBytes)
}

func startBroker(ctx context.Context) (addr string, stop func(), err error) {
	child, lifeline, err := task{Role: brokerRole}.command(ctx)
	if err != nil {
		return "", nil, err
	}
	out, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return "", nil, fmt.Errorf("starting the broker: %w", err)
	}
	stop = func() { _, _ = lifeline.Close(), child.Wait() } // it reports its own faults
	if addr, err = bufio.NewReader(out).ReadString('\n'); err != nil {
		stop()
		return "", nil, fmt.Errorf("the broker ended before it gave its address: %w", err)
	}
	return strings.TrimSpace(addr), stop, nil
}

// runChild does a task. It answers on standard output with the broker's address, or with a run's peak memory.
func runChild(ctx context.Context, encoded string) error {
	var t task
	if err := json.Unmarshal([]byte(encoded), &t); err != nil {
		return fmt.Errorf("reading %s: %w. Unset it", taskVariable, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of the lifeline will do
		cancel()
	}()
	if t.Role == brokerRole {
		return serveBroker(ctx)
	}
	work := map[string]func(context.Context, task) error{
		bareRole: consumeBare, jobRole: runJob, backlogRole: runBacklog, exportRole: runExport, blowupRole: runBlowup, fanOutRole: runFanOut,
	}[t.Role]
	if work == nil {
		return fmt.Errorf("%s names no role. Unset it", taskVariable)
	}
	if err := rig.Profiled(t.ProfileFile, func() error { return work(ctx, t) }); err != nil {
		return err
	}
	if fmt.Println(rig.PeakMemory(os.Getpid())); t.Role == backlogRole { // the end of its lifeline is its proper end
		return nil
	}
	return ctx.Err()
}

func serveBroker(ctx context.Context) error {
	broker, err := devbroker.Start(devbroker.Config{})
	if err != nil {
		return err
	}
	defer broker.Close()
	fmt.Println(broker.Addr())
	<-ctx.Done()
	return nil
}
