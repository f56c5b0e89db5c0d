package demo

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const sessionTimeout = 2 * time.Second

// member is a `run` process, watched through its log.
type member struct {
	name   string
	cancel context.CancelFunc
	exited chan struct{}
	loads  chan logLine
	// url is set before the first load is sent.
	url string
}

type logLine struct {
	Message   string           `json:"msg"`
	URL       string           `json:"url"`
	Partition int32            `json:"partition"`
	Offsets   map[string]int64 `json:"offsets"`
}

func (s *stage) startMember(ctx context.Context, name string) (*member, error) {
	ctx, cancel := context.WithCancel(ctx)
	process := exec.CommandContext(ctx, s.binary, "run", s.pipelinePath(), "--brokers", s.broker.Addr(), "--state", s.statePath(),
		"--session-timeout", sessionTimeout.String(), "--barrier-interval", "0", "--log-format", "json", "--http", "0")
	// The user's settings are for their own jobs.
	process.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "VARVE_") })
	log, err := process.StderrPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("starting member %s: %w", name, err)
	}
	m := &member{name: name, cancel: cancel, exited: make(chan struct{}), loads: make(chan logLine, 16*partitions)}
	s.members = append(s.members, m)
	go func() {
		defer close(m.exited)
		lastWords := m.watch(log)
		_ = process.Wait() // ProcessState says how it ended
		if ctx.Err() == nil {
			s.fail(fmt.Errorf("member %s stopped (%s): %s", name, process.ProcessState, lastWords))
		}
	}()
	return m, nil
}

func (m *member) watch(log io.Reader) (lastLine string) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		lastLine = lines.Text()
		var line logLine
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Message == "answering HTTP" {
			m.url = line.URL
		} else if line.Message == "partition loaded" {
			select {
			case m.loads <- line:
			default: // nobody waits for this many, and the member must not block on its log
			}
		}
	}
	return lastLine
}

// awaitLoads waits for the member to load that many more partitions, and returns them in order.
func (m *member) awaitLoads(ctx context.Context, count int) ([]logLine, error) {
	var loads []logLine
	for len(loads) < count {
		select {
		case load := <-m.loads:
			loads = append(loads, load)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	slices.SortFunc(loads, func(a, b logLine) int { return cmp.Compare(a.Partition, b.Partition) })
	return loads, nil
}

// kill sends SIGKILL, and waits for the process to be gone.
func (m *member) kill() {
	m.cancel()
	<-m.exited
}
