package runner

import "context"

// Retried says what became of each letter in a topic.
type Retried struct {
	// Sent counts those whose records got past the node that had refused them.
	Sent int64 `json:"sent"`
	// SetAside counts those of them that a later node found bad or late at once, as when its window has closed.
	// It leaves out what happens behind a repartition or at a commit.
	SetAside int64 `json:"set_aside"`
	// Repeats counts those that had been retried already, and were passed over.
	Repeats int64 `json:"repeats"`
	// Left has the rest, which changed nothing, the commonest reason first.
	Left []LeftLetters `json:"left"`
}

// LeftLetters counts the letters that could not be retried for one reason.
type LeftLetters struct {
	Count  int64  `json:"count"`
	Reason string `json:"reason"`
	// Example, if not empty, gives the details of one.
	Example string `json:"example,omitempty"`
}

// RetryDeadLetters sends each dead letter's record to the node that refused it, and to no other
// branch, and waits until that is committed. A record counts once, however often this is called,
// and a restore takes its retry back with the state. It needs a built-in store.
//
// Running members do the work, so it refuses while any has another version. With none, it joins as one that reads no new input.
func (r *GroupRunner) RetryDeadLetters(ctx context.Context) (Retried, error) {
	return r.retry(ctx, r.admin.Plan.DeadLetterTopic())
}

// RetryLateRows is [GroupRunner.RetryDeadLetters] for late rows. One whose time has closed is left.
func (r *GroupRunner) RetryLateRows(ctx context.Context) (Retried, error) {
	return r.retry(ctx, r.admin.Plan.LateTopic())
}

func (r *GroupRunner) retry(ctx context.Context, topic string) (Retried, error) {
	tally, err := r.admin.Retry(ctx, topic)
	done := Retried{Sent: tally.Sent, SetAside: tally.SetAside, Repeats: tally.Repeats, Left: []LeftLetters{}}
	for _, left := range tally.Left {
		done.Left = append(done.Left, LeftLetters(left))
	}
	return done, err
}
