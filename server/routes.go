package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/kafka"
)

const (
	// routesAge is the least time between two questions to the coordinator, and rollCallAge between two to every member.
	routesAge, rollCallAge = 100 * time.Millisecond, 300 * time.Millisecond
	routesEvery            = 10 * time.Second
	// rollCallTimeout keeps a frozen member from holding up lookups for the others.
	rollCallTimeout = time.Second
)

type knownRoutes struct {
	routes []kafka.Route
	err    error
	until  time.Time
}

func isRebalancing(routes []kafka.Route) bool {
	return slices.ContainsFunc(routes, func(r kafka.Route) bool { return r.Rebalancing })
}

// fresh returns the group's members as they were a moment ago. With an error, they are the last that were known.
func (p *peers) fresh(ctx context.Context, running *member.Session) ([]kafka.Route, error) {
	// Others share the outcome, so one caller that goes away must not spoil it.
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), peerTimeout)
	defer cancel()
	if err := p.refreshing.Acquire(asking, 1); err != nil {
		return p.known.Load().routes, err
	}
	defer p.refreshing.Release(1)
	known := p.known.Load()
	if time.Now().After(known.until) {
		routes, err := running.Cluster.Routes(asking)
		age := routesAge
		if err != nil {
			routes = known.routes
		} else if isRebalancing(routes) {
			routes, age = recall(routes, known.routes), rollCallAge
			p.callRoll(asking, routes)
		}
		known = &knownRoutes{routes, err, time.Now().Add(age)}
		p.known.Store(known)
	}
	return known.routes, known.err
}

// recall fills in what the coordinator leaves out during a rebalance. It lists a member that
// has died beside the one that has taken its address, and those two count as one.
func recall(listed, known []kafka.Route) (routes []kafka.Route) {
	for _, route := range listed {
		was := slices.IndexFunc(known, func(r kafka.Route) bool { return r.ID == route.ID })
		if was >= 0 {
			route.URL, route.Partitions, route.Version = cmp.Or(known[was].URL, route.URL), known[was].Partitions, known[was].Version
		}
		if route.URL == "" || !slices.ContainsFunc(routes, func(r kafka.Route) bool { return r.URL == route.URL }) {
			routes = append(routes, route)
		}
	}
	return routes
}

// callRoll asks the members what they own. One that does not answer keeps what it had, less what another has now.
func (p *peers) callRoll(ctx context.Context, routes []kafka.Route) {
	ctx, cancel := context.WithTimeout(ctx, rollCallTimeout)
	defer cancel()
	reports := make([]*report, len(routes))
	var asking errgroup.Group
	asking.SetLimit(membersAtOnce)
	for i, route := range routes {
		asking.Go(func() (err error) {
			reports[i], err = p.reportOf(ctx, route)
			return err
		})
	}
	_ = asking.Wait() // the status says why
	owned := map[int32]bool{}
	for i, r := range reports {
		if r == nil {
			continue
		}
		routes[i].Partitions, routes[i].Version = nil, r.Version
		for _, each := range r.Partitions {
			routes[i].Partitions = append(routes[i].Partitions, each.Partition)
			owned[each.Partition] = true
		}
	}
	for i, r := range reports {
		if r == nil {
			routes[i].URL = newerURL(routes[i], reports)
			routes[i].Partitions = slices.DeleteFunc(slices.Clone(routes[i].Partitions), func(partition int32) bool { return owned[partition] })
		}
	}
}

// newerURL is for a member that did not answer. A static one that has moved is listed under its first address, and others may have seen the new.
func newerURL(route kafka.Route, reports []*report) string {
	for _, r := range reports {
		if r != nil && r.URLs[route.ID] != "" && r.URLs[route.ID] != route.URL {
			return r.URLs[route.ID]
		}
	}
	return route.URL
}

// keepRoutes looks at the group now and then, since a rebalance or an outage hides what was not seen before it.
func (h *Handler) keepRoutes(ctx context.Context) {
	for retry.Sleep(ctx, routesEvery) == nil {
		if running := h.inside.Session(); running != nil {
			_, _ = h.peers.fresh(ctx, running) // the status reports a failure
		}
	}
}

func (p *peers) reportOf(ctx context.Context, route kafka.Route) (*report, error) {
	if route.URL == p.self {
		return new(p.own(ctx)), nil
	}
	var r report
	if err := p.call(ctx, route.URL, peerStatusPath, nil, &r); err != nil {
		return nil, err
	}
	return &r, nil
}

func (h *Handler) routes(w http.ResponseWriter, r *http.Request) error {
	running, plan := h.inside.Session(), h.inside.Plan
	if running == nil {
		return h.notJoined()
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
