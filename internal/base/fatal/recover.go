package fatal

import (
	"fmt"
	"runtime/debug"

	"github.com/varve-stream/varve/internal/base/redact"
)

// Recover turns a panic into an error that holds its stack. It must be deferred.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w\n%s", redact.Mark(fmt.Errorf("panic: %v", cause)), debug.Stack())
	}
}
