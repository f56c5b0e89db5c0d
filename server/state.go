package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
)

func (h *Handler) notJoined() error {
	if problem := h.inside.Problem(nil); problem != nil {
		return refusalf(http.StatusServiceUnavailable, "this member is not in the group just now: %w", problem)
	}
	return refusalf(http.StatusServiceUnavailable, "this member is not in the group just now: try again, or ask another")
}

// misplacedKey keeps a wrong path from passing for a key that has no row.
func misplacedKey(http.ResponseWriter, *http.Request) error {
	return wrongRequest(errors.New("ask for /v1/state/NODE?key=VALUE, with no slash after the node's name"))
}

func (h *Handler) state(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	q, err := readRequest(h.inside.Plan, r)
	if err != nil {
		return wrongRequest(err)
	}
	if q.epoch == "" {
		running := h.inside.Session()
		if running == nil {
			return h.notJoined()
		}
		ask := func(ctx context.Context, question lookup.Question) (lookup.Answer, error) {
			return h.askOwner(ctx, running, q.catalog, question)
		}
		return h.answer(ctx, w, q, lookup.Job{Catalog: q.catalog, Counts: protocol.Counts(running.Job.Topics), Ask: ask, AtOnce: 16}, nil)
	}
	if err := h.epochReads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.epochReads.Release(1)
	leased, err := h.openEpoch(ctx, q.epoch)
	if err != nil {
		return err
	}
	defer leased.Close()
	return h.answer(ctx, w, q, snapshot.Of(leased).Lookup(q.catalog), new(leased.Epoch()))
}

func (h *Handler) openEpoch(ctx context.Context, text string) (*runner.Snapshot, error) {
	if !segstore.IsEpochText(text) {
		return nil, wrongRequest(fmt.Errorf("epoch is latest, or a number or name from /v1/epochs, not %q", text))
	}
	epoch, err := h.group.FindEpoch(ctx, text)
	if err != nil {
		return nil, err
	}
	return h.group.Snapshot(ctx, epoch)
}

func (h *Handler) askOwner(ctx context.Context, running *member.Session, c *catalog.Catalog, q lookup.Question) (lookup.Answer, error) {
	if running.View(q.Partition) != nil {
		return h.askHere(ctx, running, c, q)
	}
	return h.peers.ask(ctx, running, q)
}

func (h *Handler) askHere(ctx context.Context, running *member.Session, c *catalog.Catalog, q lookup.Question) (lookup.Answer, error) {
	if len(q.Keys) == 0 {
		if err := h.scans.Acquire(ctx, 1); err != nil {
			return lookup.Answer{}, err
		}
		defer h.scans.Release(1)
	}
	view := running.View(q.Partition)
	if view == nil {
		return lookup.Answer{}, moving(q.Partition, "it has left this member, or is not loaded, or the member has lost touch with the brokers")
	}
	answer, err := lookup.Ask(ctx, view, c, q)
	if errors.Is(err, catalog.ErrNotReady) {
		err = moving(q.Partition, err.Error())
	} else if err == nil && answer.Timeline < running.Log.State().Timeline.Number {
		err = moving(q.Partition, "it is being restored")
	}
	return answer, err
}

func moving(partition int32, why string) error {
	return fmt.Errorf("partition %d %w: %s", partition, lookup.ErrMoving, why)
}

func (h *Handler) answer(ctx context.Context, w http.ResponseWriter, q request, job lookup.Job, epoch *int64) (err error) {
	var (
		answer lookup.Answer
		next   *lookup.Question
	)
	body := queryapi.Answer{Rows: []json.RawMessage{}, Position: queryapi.Position{Epoch: epoch}}
	if q.keys != nil {
		answer, body.Missing, err = job.Get(ctx, q.Question, q.keys)
	} else if answer, next, err = job.Scan(ctx, q.Question); next != nil {
		body.Next = cursorOf(*next, epoch)
	}
	if err != nil {
		return err
	}
	body.Offsets, body.Timeline = answer.Offsets, answer.Timeline
	if running := h.inside.Session(); running != nil && epoch != nil {
		body.Undone = new(running.Log.State().Ancestry().Undid(control.Verdict{Cut: barrier.Cut{Epoch: *epoch}, Timeline: answer.Timeline}))
	}
	switch {
	case q.keys != nil && answer.Rows() == 0:
		body.Error = "no such key"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
	case q.asArrow:
		return q.replyInArrow(w, answer, body.Position)
	}
	for _, table := range answer.Tables {
		rows := q.catalog.Label(table.Name, table.Rows)
		encoder := jsoncodec.NewEncoder(rows.Schema)
		for row := range rows.Rows {
			body.Rows = append(body.Rows, encoder.AppendRow(nil, rows.Columns, row))
		}
	}
	return reply(w, body)
}

func (q request) replyInArrow(w http.ResponseWriter, answer lookup.Answer, at queryapi.Position) error {
	table, err := q.catalog.Table(q.Tables[0])
	if err != nil {
		return err
	}
	rows := columnar.NewBatch(table.Columns)
	if len(answer.Tables) > 0 {
		rows = answer.Tables[0].Rows
	}
	stream, err := arrowipc.Append(nil, rows)
	if err != nil {
		return err
	}
	position, err := json.Marshal(at)
	if err == nil {
		w.Header().Set("Varve-Position", string(position))
		w.Header().Set("Content-Type", arrowStream)
		_, _ = w.Write(stream) // whoever asked has gone
	}
	return err
}
