// Package goruntime tunes the Go runtime for a process of our own. The library never does.
package goruntime

import (
	"os"
	"runtime"
	"runtime/debug"
)

// SpareThreads raises GOMAXPROCS, unless the user has set it. Go looks at the network only every
// 10 ms while all its threads are busy, and a job with a backlog keeps them so.
func SpareThreads() {
	const spare = 10
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spare)
	}
}

// CollectSooner lets the heap grow by half and not double, unless the user has set GOGC. State has no pointers, so that costs little.
func CollectSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
