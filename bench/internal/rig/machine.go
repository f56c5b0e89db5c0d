// Package rig holds what the benchmark and the comparison with peers share.
package rig

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Machine names the processor and the Go release.
func Machine() string {
	return fmt.Sprintf("%s, %d cores, %s %s/%s", cmp.Or(procField("/proc/cpuinfo", "model name"), "unknown CPU"),
		runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// PeakMemory is a process's peak resident size in bytes, or 0 outside Linux.
// The figure in rusage will not do: a child inherits its parent's peak.
func PeakMemory(pid int) int64 {
	kibibytes, err := strconv.ParseInt(strings.TrimSuffix(procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM"), " kB"), 10, 64)
	if err != nil {
		return 0
	}
	return kibibytes << 10
}

// procField returns the value on a "name: value" line, if the system has one.
func procField(path, name string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// ProcessCPU is the CPU time that this process has used.
func ProcessCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
