package fatal

import (
	"fmt"
	"runtime/debug"
)

// Recover turns a panic into an error that holds its stack. It must be deferred.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
