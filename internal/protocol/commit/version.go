package commit

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/internal/protocol"
)

type otherVersionError struct{ error }

func (e otherVersionError) Unwrap() error { return e.error }

// IsOtherVersion reports that state was refused which the version that wrote it can still load.
func IsOtherVersion(err error) bool { return errors.As(err, &otherVersionError{}) }

// CheckNotDropped refuses a commit whose version has dropped the state of one of this version's nodes.
func (j *Job) CheckNotDropped(h protocol.Header) error {
	for _, node := range h.Dropped {
		if _, isOurs := j.Plan.Shapes()[node]; isOurs {
			return fmt.Errorf("version %s of the job has dropped the state of node %q: run that version, restore an earlier epoch, or start this one again to have the node begin empty", h.Version, node)
		}
	}
	return nil
}
