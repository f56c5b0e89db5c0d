package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

// binaries holds the built runner and ownjob.
var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "varve-binaries-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := 1
	if output, err := exec.Command("go", "build", "-o", binaries, ".", "./testdata/ownjob").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building the binaries: %v\n%s", err, output)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(binaries)
	os.Exit(code)
}

// output can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// call is how to start a binary. Its zero value is the stock one, with no input.
type call struct {
	binary, stdin string
	env           []string
}

type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr output
	// temp is the process's TMPDIR.
	temp   string
	exited chan struct{}
}

func (c call) start(t *testing.T, args ...string) *process {
	t.Helper()
	if c.binary == "" {
		c.binary = "runner"
	}
	ctx, kill := context.WithTimeout(t.Context(), 2*time.Minute)
	p := &process{t: t, temp: t.TempDir(), exited: make(chan struct{})}
	p.command = exec.CommandContext(ctx, filepath.Join(binaries, c.binary), args...)
	p.command.Stdin, p.command.Stdout, p.command.Stderr = strings.NewReader(c.stdin), &p.stdout, &p.stderr
	p.command.Env = slices.Concat(environment(), []string{"TMPDIR=" + p.temp}, c.env)
	t.Cleanup(kill)
	require.NoError(t, p.command.Start())
	go func() {
		defer close(p.exited)
		_ = p.command.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() { <-p.exited })
	return p
}

// environment is this process's, without the variables that stand for flags.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "VARVE_") })
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return call{}.start(t, args...)
}

func (p *process) signal(signal os.Signal) *process {
	p.t.Helper()
	require.NoError(p.t, p.command.Process.Signal(signal), p.stderr.String())
	return p
}

func (p *process) await(stream *output, text string) {
	p.t.Helper()
	kafkatest.Eventually(p.t, "the process to print "+text, func() bool {
		select {
		case <-p.exited:
			require.Contains(p.t, stream.String(), text, p.stderr.String())
		default:
		}
		return strings.Contains(stream.String(), text)
	})
}

// exits waits for an exit code, and checks that no temporary file is left.
func (p *process) exits(code int) {
	p.t.Helper()
	<-p.exited
	require.Equal(p.t, code, p.command.ProcessState.ExitCode(), "%v\n%s%s", p.command.Args, &p.stdout, &p.stderr)
	left, err := os.ReadDir(p.temp)
	require.NoError(p.t, err)
	require.Empty(p.t, left)
}

func (p *process) succeeds() (stdout string) {
	p.t.Helper()
	p.exits(0)
	return p.stdout.String()
}

// fails expects a message with all the phrases, and no result, stack trace or usage text.
func (p *process) fails(code int, phrases ...string) {
	p.t.Helper()
	p.exits(code)
	require.Empty(p.t, p.stdout.String())
	require.NotRegexp(p.t, `goroutine \d|\.go:\d|Usage:`, p.stderr.String())
	for _, phrase := range phrases {
		require.Contains(p.t, p.stderr.String(), phrase)
	}
}

func writeFile(t *testing.T, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func parseLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		require.NoError(t, json.Unmarshal([]byte(line), &value), line)
		values = append(values, value)
	}
	return values
}
