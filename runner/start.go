package runner

import (
	"cmp"
	"time"

	"github.com/varve-stream/varve/internal/kafka"
)

// Start is where a job begins an input partition that it has never read. It
// moves no partition that has a commit. The zero value is the earliest record.
type Start struct {
	// at is nil for the earliest.
	at *kafka.Position
}

// Latest begins after what is committed to a partition when a member first takes it.
func Latest() Start { return Start{new(kafka.Stable)} }

// AtTime begins at the first record stamped t or later, or as [Latest] does if there is none.
func AtTime(t time.Time) Start { return Start{new(kafka.Position(max(0, t.UnixMilli())))} }

func (s Start) position() kafka.Position { return *cmp.Or(s.at, new(kafka.Start)) }
