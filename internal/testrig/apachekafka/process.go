package apachekafka

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

const (
	logFile = "server.log"
	// Clusters never meet, so they can share an id.
	clusterID = "dmFydmUtdGVzdC1rYWZrYQ"
	// tether runs its arguments beside a watcher that kills their process group
	// when standard input closes, as it does however the parent dies.
	tether = `exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&- </dev/null`
)

// process is a JVM in a process group of its own.
type process struct {
	command *exec.Cmd
	exited  chan struct{}
}

// java starts a main class for broker i, tuned for a quick start on a small machine.
func (c *Cluster) java(i int, args ...string) (*process, error) {
	log, err := os.OpenFile(c.path(i, logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	compiler := "-XX:TieredStopAtLevel=1"
	if c.config.Fast {
		compiler = "-XX:+TieredCompilation"
	}
	command := exec.Command("sh", slices.Concat([]string{
		"-c", tether, "kafka", "java", "-Xms128m", "-Xmx768m", compiler, "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-cp", filepath.Join(c.jars, "*"),
	}, args)...)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	// The command holds the pipe open, and Wait closes it.
	if _, err := command.StdinPipe(); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("starting broker %d: %w", i, err)
	}
	p := &process{command, make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = command.Wait() // ProcessState has the outcome
	}()
	return p, nil
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // it may have exited already
	<-p.exited
}

func (c *Cluster) format(ctx context.Context, i int) error {
	tool, err := c.java(i, "kafka.tools.StorageTool", "format", "--ignore-formatted", "--cluster-id", clusterID, "--config", c.path(i, propertiesFile))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, tool.kill)()
	<-tool.exited
	if !tool.command.ProcessState.Success() {
		return fmt.Errorf("formatting broker %d's storage, which needs Java 17 or newer: %s: %s", i, tool.command.ProcessState, c.logTail(i))
	}
	return nil
}

func (c *Cluster) logTail(i int) string {
	log, err := os.ReadFile(c.path(i, logFile))
	if err != nil {
		return err.Error()
	}
	return "its log ends:\n" + string(log[max(0, len(log)-4000):])
}
