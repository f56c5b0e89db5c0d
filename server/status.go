package server

import (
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
	Job      string         `json:"job"`
	At       time.Time      `json:"at"`
	Timeline int64          `json:"timeline"`
	Graph    []graphNode    `json:"graph"`
	Members  []memberStatus `json:"members"`
	// Error says why the other members are unknown.
	Error string `json:"error,omitempty"`
}

type graphNode struct {
	Name   string   `json:"name"`
	Kind   string   `json:"kind"`
	From   []string `json:"from,omitempty"`
	Topics []string `json:"topics,omitempty"`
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
}

func (h *handler) status(w http.ResponseWriter, r *http.Request) error {
	ctx, plan := r.Context(), h.inside.Plan
	status := jobStatus{Job: plan.Name}
	for _, node := range plan.Nodes() {
		status.Graph = append(status.Graph, graphNode{node.Name, node.Kind, node.From, node.Topics, queryOf(plan, node)})
	}
	var routes []kafka.Route
	err := errNotJoined
	if running := h.inside.Session(); running != nil {
		routes, err = h.peers.fresh(ctx, running)
		status.Timeline = running.Log.State().Timeline.Number
	}
	if err != nil {
		status.Error = err.Error()
	}
	if !slices.ContainsFunc(routes, func(r kafka.Route) bool { return r.URL == h.url }) {
		routes = append(slices.Clone(routes), kafka.Route{URL: h.url})
	}
	status.Members = h.gather(ctx, routes)
	status.At = time.Now().UTC()
	return reply(w, status)
}

func (h *handler) gather(ctx context.Context, routes []kafka.Route) []memberStatus {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	members := make([]memberStatus, len(routes))
	var asking errgroup.Group
	asking.SetLimit(32)
	for i, route := range routes {
		m := &members[i]
		m.Member = runner.Member{ID: route.ID, Host: route.Host, URL: route.URL, Partitions: append([]int32{}, route.Partitions...), Version: route.Version}
		switch {
		case route.URL != "" && slices.ContainsFunc(routes[:i], func(r kafka.Route) bool { return r.URL == route.URL }):
			m.Error = "another member has the same address: one has just been restarted, or each needs its own --http-advertise"
		case route.URL == h.url:
			m.Status = new(h.group.Status(ctx))
		default:
			asking.Go(func() error {
				if err := h.peers.call(ctx, route.URL, peerStatusPath, nil, &m.Status); err != nil {
					m.Status, m.Error = nil, err.Error()
				}
				return nil
			})
		}
	}
	_ = asking.Wait() // each member has its own error
	return members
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
		q.Windowed = q.Windowed || table.Columns.Index(lookup.WindowColumn) >= 0
	}
	return q
}

func (h *handler) routes(w http.ResponseWriter, r *http.Request) error {
	running, plan := h.inside.Session(), h.inside.Plan
	if running == nil {
		return errNotJoined
	}
	known, err := h.peers.fresh(r.Context(), running)
	if err != nil {
		return refusal{err, http.StatusServiceUnavailable}
	}
	routes := queryapi.Routes{Job: plan.Name, Members: []queryapi.Member{}, Nodes: map[string]queryapi.Placement{}}
	for _, route := range known {
		if route.URL != "" {
			routes.Members = append(routes.Members, queryapi.Member{URL: route.URL, Partitions: append([]int32{}, route.Partitions...)})
		}
	}
	for _, node := range plan.Nodes() {
		if q := queryOf(plan, node); q != nil {
			c, _ := plan.Catalog(node.Name) // queryOf found it
			routes.Nodes[node.Name] = queryapi.Placement{Key: q.Key, By: c.By, Hashed: c.Hashed, Partitions: running.Job.Topics[c.Topic].Partitions}
		}
	}
	return reply(w, routes)
}

func (h *handler) epochs(w http.ResponseWriter, r *http.Request) error {
	if h.inside.Session() == nil {
		return errNotJoined
	}
	epochs, err := h.group.Epochs(r.Context())
	if err != nil {
		return err
	}
	return reply(w, epochs)
}

func (h *handler) readiness(w http.ResponseWriter, r *http.Request) {
	if !h.group.Status(r.Context()).Ready {
		refuse(w, refusalf(http.StatusServiceUnavailable, "this member has yet to join the group and load its partitions"))
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
