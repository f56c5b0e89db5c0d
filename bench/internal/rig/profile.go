package rig

import (
	"bytes"
	"errors"
	"os"
	"runtime/pprof"
	"strings"
)

// Profiled does the work, and writes its CPU and allocation profiles unless path is empty.
func Profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	var allocations bytes.Buffer
	err = errors.Join(err, pprof.Lookup("allocs").WriteTo(&allocations, 0))
	return errors.Join(err, file.Close(), os.WriteFile(strings.TrimSuffix(path, ".pprof")+"-allocs.pprof", allocations.Bytes(), 0o644))
}
