// Package fatal marks the errors that need a person. A member rides out all others.
package fatal

import (
	"context"
	"errors"
	"fmt"

	"github.com/varve-stream/varve/internal/base/frame"
)

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Mark makes an error fatal. Nil and a cancellation stay as they are.
func Mark(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return marked{err}
}

// Errorf returns a fatal error, which should name the way out.
func Errorf(format string, args ...any) error { return marked{fmt.Errorf(format, args...)} }

// Is reports whether trying again cannot help.
func Is(err error) bool {
	return errors.As(err, &marked{}) || errors.Is(err, frame.ErrCorrupt) || errors.Is(err, frame.ErrNewer)
}
