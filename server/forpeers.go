package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/runner"
)

// Members of different releases meet in a rolling upgrade, so these routes may only gain fields.
const peerStatePath, peerStatusPath = "/v1/peer/state", "/v1/peer/status"

// peerAnswer is a lookup.Answer on its way between members.
type peerAnswer struct {
	Tables   []peerTable     `json:"tables"`
	Offsets  barrier.Offsets `json:"offsets"`
	Timeline int64           `json:"timeline"`
	Scanned  int             `json:"scanned"`
	Next     uint64          `json:"next"`
}

type peerTable struct {
	Name  string `json:"name"`
	Arrow []byte `json:"arrow"`
}

func (p peerAnswer) open() (lookup.Answer, error) {
	answer := lookup.Answer{Offsets: p.Offsets, Timeline: p.Timeline, Scanned: p.Scanned, Next: p.Next}
	for _, table := range p.Tables {
		rows, err := arrowipc.Read(table.Arrow)
		if err != nil {
			return answer, fmt.Errorf("reading another member's answer: %w", err)
		}
		answer.Tables = append(answer.Tables, lookup.Table{Name: table.Name, Rows: rows})
	}
	return answer, nil
}

// report is what a member says of itself.
type report struct {
	runner.Status
	History []moment `json:"history"`
	// URLs are those that it knows, by member id.
	URLs map[string]string `json:"urls"`
}

func (h *Handler) report(ctx context.Context) report {
	urls := map[string]string{}
	for _, route := range h.peers.known.Load().routes {
		urls[route.ID] = route.URL
	}
	return report{h.group.Status(ctx), h.history.moments(), urls}
}

func (h *Handler) peerStatus(w http.ResponseWriter, r *http.Request) error {
	return reply(w, h.report(r.Context()))
}

func (h *Handler) peerState(w http.ResponseWriter, r *http.Request) error {
	var q lookup.Question
	if err := json.NewDecoder(r.Body).Decode(&q); err != nil {
		return wrongRequest(err)
	}
	catalog, err := h.inside.Plan.Catalog(q.Node)
	for _, table := range q.Tables {
		if err == nil {
			_, err = queryable(catalog, table)
		}
	}
	if err != nil {
		return wrongRequest(err)
	}
	if len(q.Tables) == 0 || len(q.Keys) > queryapi.MaxKeys || q.Limit < 1 || q.Limit > maxPage {
		return refusalf(http.StatusBadRequest, "the question names no table, or is beyond the limits")
	}
	running := h.inside.Session()
	if running == nil {
		return h.notJoined()
	}
	answer, err := h.askHere(r.Context(), running, catalog, q)
	if err != nil {
		return err
	}
	sent := peerAnswer{Offsets: answer.Offsets, Timeline: answer.Timeline, Scanned: answer.Scanned, Next: answer.Next}
	for _, table := range answer.Tables {
		stream, err := arrowipc.AppendStored(nil, table.Rows)
		if err != nil {
			return err
		}
		sent.Tables = append(sent.Tables, peerTable{table.Name, stream})
	}
	return reply(w, sent)
}
