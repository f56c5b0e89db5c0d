package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/runner"
)

// Members take their moments at the same times on the clock, so that those can be added up.
const momentEvery, keptMoments = 5 * time.Second, 60

// moment is how a member, or the job, stood.
type moment struct {
	At         time.Time `json:"at"`
	RowsIn     float64   `json:"rows_in_per_second"`
	Lag        int64     `json:"lag"`
	StateBytes int64     `json:"state_bytes"`
	// Partitions counts those that are in all its figures. Whole, in a sum, says that they are all the job's.
	Partitions int32 `json:"partitions"`
	Whole      bool  `json:"whole,omitempty"`
}

// history is a member's last few minutes.
type history struct {
	mu   sync.Mutex
	kept []moment
}

func (h *history) moments() []moment {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.kept)
}

func (h *history) record(ctx context.Context, group *runner.GroupRunner, plan *plan.Plan) {
	isSource := map[string]bool{}
	for _, node := range plan.Nodes() {
		isSource[node.Name] = len(node.From) == 0
	}
	before, rowsBefore := time.Now(), rowsIn(group.Status(ctx), isSource)
	for retry.Sleep(ctx, time.Until(time.Now().Add(momentEvery).Truncate(momentEvery))) == nil {
		now, status := time.Now(), group.Status(ctx)
		m, rows := momentOf(status), rowsIn(status, isSource)
		m.At, m.RowsIn = now.Round(momentEvery).UTC(), float64(rows-rowsBefore)/now.Sub(before).Seconds()
		before, rowsBefore = now, rows
		h.add(m)
	}
}

func (h *history) add(m moment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A clock that is set back gives a time twice.
	h.kept = slices.DeleteFunc(h.kept, func(old moment) bool { return !old.At.Before(m.At) })
	h.kept = append(h.kept[max(0, len(h.kept)+1-keptMoments):], m)
}

func rowsIn(status runner.Status, isSource map[string]bool) (rows int64) {
	for _, node := range status.Nodes {
		if isSource[node.Node] {
			rows += node.Out
		}
	}
	return rows
}

func momentOf(status runner.Status) (m moment) {
	for _, node := range status.Nodes {
		m.StateBytes += node.StateBytes
	}
	for _, p := range status.Partitions {
		for _, lag := range p.Lag {
			m.Lag += lag
		}
		if !p.Loading && len(p.Lag) == len(p.Offsets) {
			m.Partitions++
		}
	}
	return m
}

// sumHistories returns the job's, oldest first.
func sumHistories(members []memberStatus, partitions int32) []moment {
	sums, all := map[int64]moment{}, []moment{}
	for _, member := range members {
		for _, m := range member.history {
			sum := sums[m.At.Unix()]
			sums[m.At.Unix()] = moment{At: m.At, RowsIn: sum.RowsIn + m.RowsIn, Lag: sum.Lag + m.Lag, StateBytes: sum.StateBytes + m.StateBytes, Partitions: sum.Partitions + m.Partitions}
		}
	}
	for _, at := range slices.Sorted(maps.Keys(sums)) {
		m := sums[at]
		m.Whole = partitions > 0 && m.Partitions == partitions
		// Some member may be about to take the newest.
		if m.Whole || time.Since(m.At) > momentEvery/2 {
			all = append(all, m)
		}
	}
	return all
}
