package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/runner"
)

// jobStatus is the body of /v1/status.
type jobStatus struct {
	Job string    `json:"job"`
	At  time.Time `json:"at"`
	// Timeline and Partitions are not known while this member is out of the group.
	Timeline   *int64 `json:"timeline"`
	Partitions int32  `json:"partitions,omitempty"`
	// Unreported are the partitions that the members' figures leave out.
	Unreported  []int32        `json:"unreported"`
	Rebalancing bool           `json:"rebalancing"`
	Graph       []graphNode    `json:"graph"`
	Members     []memberStatus `json:"members"`
	History     []moment       `json:"history"`
	// Error says why Members may be out of date, and Outage that it is because Kafka cannot be reached.
	Error  string `json:"error,omitempty"`
	Outage bool   `json:"outage,omitempty"`
}

type graphNode struct {
	Name   string   `json:"name"`
	Kind   string   `json:"kind"`
	From   []string `json:"from,omitempty"`
	Topics []string `json:"topics,omitempty"`
	Steps  []string `json:"steps,omitempty"`
	// Query is nil unless the node is queryable.
	Query *nodeQuery `json:"query,omitempty"`
}

type nodeQuery struct {
	Key      []queryapi.Column `json:"key"`
	States   []string          `json:"states,omitempty"`
	Windowed bool              `json:"windowed"`
}

type memberStatus struct {
	runner.Member
	// Status is nil where Error says why.
	Status *runner.Status `json:"status,omitempty"`
	Error  string         `json:"error,omitempty"`

	history []moment
}

func (h *Handler) status(w http.ResponseWriter, r *http.Request) error {
	ctx, plan := r.Context(), h.inside.Plan
	status := jobStatus{Job: plan.Name}
	for _, node := range plan.Nodes() {
		status.Graph = append(status.Graph, graphNode{node.Name, node.Kind, node.From, node.Topics, node.Steps, queryOf(plan, node)})
	}
	running, routes, err := h.inside.Session(), h.peers.known.Load().routes, h.inside.Outage()
	switch {
	case err != nil:
		status.Outage = true
	case running == nil:
		err = h.notJoined()
	default:
		routes, err = h.peers.fresh(ctx, running)
		status.Rebalancing = isRebalancing(routes)
	}
	if err != nil {
		status.Error = err.Error()
	}
	if running != nil {
		status.Timeline, status.Partitions = new(running.Log.State().Timeline.Number), running.Job.Partitions()
	}
	if !slices.ContainsFunc(routes, func(r kafka.Route) bool { return r.URL == h.url }) {
		routes = append(slices.Clone(routes), kafka.Route{URL: h.url})
	}
	status.Members = h.gather(ctx, routes)
	status.Unreported, status.History = unreported(status.Members, status.Partitions), sumHistories(status.Members, status.Partitions)
	status.At = time.Now().UTC()
	return reply(w, status)
}

func (h *Handler) gather(ctx context.Context, routes []kafka.Route) []memberStatus {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	members := make([]memberStatus, len(routes))
	var asking errgroup.Group
	asking.SetLimit(membersAtOnce)
	for i, route := range routes {
		m := &members[i]
		m.Member = runner.Member{ID: route.ID, Host: route.Host, URL: route.URL, Partitions: append([]int32{}, route.Partitions...), Version: route.Version}
		if route.URL != "" && slices.ContainsFunc(routes[:i], func(r kafka.Route) bool { return r.URL == route.URL }) {
			m.Error = "another member has the same address: each needs its own --http-advertise"
			continue
		}
		asking.Go(func() error {
			if got, err := h.peers.reportOf(ctx, route); err != nil {
				m.Error = err.Error()
			} else {
				m.Status, m.history = &got.Status, got.History
			}
			return nil
		})
	}
	_ = asking.Wait() // each member has its own error
	return members
}

// unreported lists the partitions that no member has given figures for.
func unreported(members []memberStatus, partitions int32) []int32 {
	loaded, missing := map[int32]bool{}, []int32{}
	for _, m := range members {
		for _, p := range cmp.Or(m.Status, &runner.Status{}).Partitions {
			loaded[p.Partition] = loaded[p.Partition] || !p.Loading
		}
	}
	for partition := range partitions {
		if !loaded[partition] {
			missing = append(missing, partition)
		}
	}
	return missing
}

func queryOf(plan *plan.Plan, node plan.NodeInfo) *nodeQuery {
	if !node.Stateful {
		return nil
	}
	c, err := plan.Catalog(node.Name)
	if err != nil || !slices.ContainsFunc(c.Shown, func(t catalog.TableInfo) bool { return t.Queryable }) {
		return nil
	}
	q := &nodeQuery{Key: []queryapi.Column{}}
	if c.CheckLookup() == nil {
		q.Key = queryapi.ColumnsOf(c.Key)
	}
	for _, table := range c.Shown {
		if table.Queryable && c.Labelled {
			q.States = append(q.States, table.Name)
		}
		q.Windowed = q.Windowed || lookup.HasWindows(table)
	}
	return q
}

func (h *Handler) epochs(w http.ResponseWriter, r *http.Request) error {
	if h.inside.Session() == nil {
		return h.notJoined()
	}
	epochs, err := h.group.Epochs(r.Context())
	if err != nil {
		return err
	}
	return reply(w, epochs)
}

func (h *Handler) readiness(w http.ResponseWriter, r *http.Request) {
	if !h.group.Status(r.Context()).Ready {
		refuse(w, refusalf(http.StatusServiceUnavailable, "this member is out of the group, or has yet to load its partitions"))
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
