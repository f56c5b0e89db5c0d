package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
)

const (
	bare    = "bare"
	varve   = "varve"
	streams = "streams"
	flink   = "flink"
)

var engineNames = []string{bare, varve, streams, flink}

func onJVM(engine string) bool { return engine == streams || engine == flink }

// setup is one way to run an engine.
type setup struct {
	engine, state  string
	cores, heapMiB int
	// commitEvery is 0 for Varve with every setting at its default.
	commitEvery time.Duration
}

// process is an engine's program. It takes a line "run QUERY JOB INPUT", and answers "launching", "started",
// "done" once all results are committed, and "closed". With "follow" for "run", it goes on until it is killed.
type process struct {
	command *exec.Cmd
	orders  io.Writer
	answers chan string
}

// start keeps the engine's own files in dir/local, and those that outlive its machine in dir/durable.
func (h *harness) start(ctx context.Context, s setup, dir string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program := []string{self}
	if onJVM(s.engine) {
		if program, err = javaProgram(s); err != nil {
			return nil, err
		}
	}
	line := slices.Concat([]string{"-c", fmt.Sprint("0-", s.cores-1)}, program, []string{h.brokers, s.state, dir, strconv.Itoa(s.cores), fmt.Sprint(s.commitEvery.Milliseconds())})
	p := &process{command: exec.CommandContext(ctx, "taskset", line...), answers: make(chan string, 8)}
	p.command.Env, p.command.Stderr = append(os.Environ(), roleVariable+"="+s.engine, profileVariable+"="+h.profiles), os.Stderr
	if p.orders, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := p.command.StdoutPipe()
	if err == nil {
		err = p.command.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", s.engine, err)
	}
	go func() {
		defer close(p.answers)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			p.answers <- lines.Text()
		}
	}()
	return p, nil
}

func javaProgram(s setup) ([]string, error) {
	home := filepath.Join("bench", "peers", s.engine)
	if _, err := os.Stat(filepath.Join(home, "target", "classes")); err != nil {
		return nil, fmt.Errorf("%s is not built: run make bench-peers at the top of the repository: %w", s.engine, err)
	}
	if strings.HasPrefix(s.state, rocksDB) {
		s.heapMiB = smallHeapMiB
	}
	// Compiler threads must not end, or their CPU could not be told from the rest.
	program := []string{"java", "-XX:+UseParallelGC", "-XX:-UseDynamicNumberOfCompilerThreads", fmt.Sprintf("-Xmx%dm", s.heapMiB)}
	if _, err := os.Stat(filepath.Join(home, "jvm.options")); err == nil {
		program = append(program, "@"+filepath.Join(home, "jvm.options"))
	}
	return append(program, "-cp", home+"/target/classes:"+home+"/target/lib/*", "bench.Main"), nil
}

// order returns when the job is about to start.
func (p *process) order(ctx context.Context, verb, query, job, in string) error {
	if _, err := fmt.Fprintln(p.orders, verb, query, job, in); err != nil {
		return fmt.Errorf("the engine has ended: %w", err)
	}
	return p.await(ctx, "launching")
}

func (p *process) await(ctx context.Context, want string) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	select {
	case got := <-p.answers:
		if got != want {
			return fmt.Errorf("the engine said %q, and not %q: see its log above", got, want)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for the engine to say %q: %w", want, context.Cause(ctx))
	}
}

var errTooSlow = errors.New("stopped, as dearer than another setup")

func (p *process) awaitDone(ctx context.Context, cpuLimitNanos float64) error {
	ctx, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		for retry.Sleep(ctx, time.Second) == nil {
			if used, err := p.cpu(); err == nil && float64(used) > cpuLimitNanos {
				stop(errTooSlow)
			}
		}
	})
	return p.await(ctx, "done")
}

// kill sends SIGKILL.
func (p *process) kill() {
	_, _ = p.command.Process.Kill(), p.command.Wait() // it may have ended already
	for range p.answers {
		continue
	}
}

// cpu is the time that the process has used, less that of a JVM's compilers, which a long run would not repeat.
func (p *process) cpu() (time.Duration, error) {
	home := fmt.Sprint("/proc/", p.command.Process.Pid)
	_, total, err := readStat(home + "/stat")
	threads, _ := filepath.Glob(home + "/task/*/stat") // the pattern is well formed
	for _, thread := range threads {
		if name, used, err := readStat(thread); err == nil && strings.Contains(name, " CompilerThre") {
			total -= used
		}
	}
	return total, err
}

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

// idleTime is how long the first cores have had nothing to run, in sum.
func idleTime(cores int) (total time.Duration, err error) {
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	for core := range cores {
		_, times, _ := strings.Cut(string(text), fmt.Sprintf("\ncpu%d ", core))
		var user, nice, system, idle, waiting time.Duration
		if _, err := fmt.Sscan(times, &user, &nice, &system, &idle, &waiting); err != nil {
			return 0, fmt.Errorf("reading the times of core %d in /proc/stat: %w", core, err)
		}
		total += (idle + waiting) * tick
	}
	return total, nil
}

func readStat(path string) (name string, used time.Duration, err error) {
	const userField = 11
	text, err := os.ReadFile(path)
	if err != nil {
		return "", 0, err
	}
	end := bytes.LastIndexByte(text, ')')
	var user, system time.Duration
	if fields := strings.Fields(string(text[end+1:])); len(fields) > userField+1 {
		_, err = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
	}
	return string(text[:max(end, 0)]), (user + system) * tick, err
}
