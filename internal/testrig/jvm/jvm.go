// Package jvm fetches and runs Java programs for tests. It needs Java, Maven and a working folder inside the repository.
package jvm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// tether runs its arguments beside a watcher that kills their process group
// when standard input closes, as it does however the parent dies.
const tether = `exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&- </dev/null`

// Fetch runs one of the repository's scripts, and returns the folder of jars that it prints.
func Fetch(ctx context.Context, script string, args ...string) (string, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the repository: %w", err)
	}
	command := exec.CommandContext(ctx, filepath.Join(filepath.Dir(string(module)), "scripts", script), args...)
	command.Stderr = os.Stderr
	jars, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s (run this from inside the repository): %w", script, err)
	}
	return strings.TrimSpace(string(jars)), nil
}

// Config says how to run a main class.
type Config struct {
	// Jars is the folder of the class path, and Log the file to which all output is added.
	Jars, Log string
	// Fast lets the JVM optimise, which pays only in a long run under load.
	Fast bool
}

// Process is a JVM in a process group of its own.
type Process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

// Start runs a main class, tuned for a quick start on a small machine.
func Start(config Config, class string, args ...string) (*Process, error) {
	log, err := os.OpenFile(config.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	compiler := "-XX:TieredStopAtLevel=1"
	if config.Fast {
		compiler = "-XX:+TieredCompilation"
	}
	command := exec.Command("sh", slices.Concat([]string{
		"-c", tether, "jvm", "java", "-Xms128m", "-Xmx768m", compiler, "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-cp", filepath.Join(config.Jars, "*"), class,
	}, args)...)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	// The command holds the pipe open, and Wait closes it.
	if _, err := command.StdinPipe(); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", class, err)
	}
	p := &Process{command, config.Log, make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = command.Wait() // ProcessState has the outcome
	}()
	return p, nil
}

// Exited is closed when the process is gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to exit, and says whether it succeeded.
func (p *Process) Wait() error {
	<-p.exited
	if !p.command.ProcessState.Success() {
		return fmt.Errorf("%s: %s", p.command.ProcessState, p.LogTail())
	}
	return nil
}

// Kill ends the process by SIGKILL, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have exited already
	<-p.exited
}

// LogTail is for the end of an error message.
func (p *Process) LogTail() string {
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return "its log ends:\n" + string(log[max(0, len(log)-4000):])
}
