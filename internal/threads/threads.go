// Package threads sets how many goroutines a process that answers queries runs at once.
package threads

import (
	"os"
	"runtime"
)

// Spare raises GOMAXPROCS, unless the user has set it. Go looks at the network only every
// 10 ms while all its threads are busy, and a job with a backlog keeps them so.
func Spare() {
	const spare = 10
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spare)
	}
}
