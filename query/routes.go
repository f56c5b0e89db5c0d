package query

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
)

// Any member answers for any key, so routes that are old cost only a hop.
const routesAge, routesTimeout = 10 * time.Second, 4 * time.Second

type routes struct {
	queryapi.Routes
	keys map[string]columnar.Schema
	at   time.Time
}

// choose returns the member to ask: the key's owner, and after a failure any.
func (c *Client) choose(ctx context.Context, q call, failure error) string {
	// The members that the user named take the token itself, whatever their release or clock.
	if errors.Is(failure, queryapi.ErrUnproven) {
		return c.config.URLs[rand.IntN(len(c.config.URLs))]
	}
	failed := failure != nil
	if !c.config.OnlyURLs && (failed || time.Since(c.routes.Load().at) > routesAge) && !c.learning.Swap(true) {
		c.learn(ctx)
		c.learning.Store(false)
	}
	if owner := c.routes.Load().ownerOf(q); owner != "" && !failed {
		return owner
	}
	return c.anyMember()
}

func (c *Client) anyMember() string {
	urls := slices.Clone(c.config.URLs)
	for _, member := range c.routes.Load().Members {
		urls = append(urls, member.URL)
	}
	slices.Sort(urls)
	urls = slices.Compact(urls)
	return urls[rand.IntN(len(urls))]
}

func (c *Client) learn(ctx context.Context) {
	learnt := routes{keys: map[string]columnar.Schema{}}
	if c.send(ctx, routesTimeout, http.MethodGet, c.anyMember(), "/v1/routes", nil, &learnt.Routes) != nil {
		learnt = *c.routes.Load() // the query itself will say what is wrong
	} else {
		learnt.readKeys()
		// Keys and rows that were to travel encrypted must not go bare.
		learnt.Members = slices.DeleteFunc(learnt.Members, func(m queryapi.Member) bool {
			return strings.HasPrefix(c.config.URLs[0], "https:") && !strings.HasPrefix(m.URL, "https:")
		})
	}
	learnt.at = time.Now()
	c.routes.Store(&learnt)
}

func (r *routes) readKeys() {
	for name, node := range r.Nodes {
		var key columnar.Schema
		for _, column := range node.Key {
			if parsed, err := columnar.ParseType(column.Type); err == nil {
				key = append(key, columnar.Field{Name: column.Name, Type: parsed})
			}
		}
		if len(key) == len(node.Key) && !slices.ContainsFunc(node.By, func(at int) bool { return at < 0 || at >= len(key) }) {
			r.keys[name] = key
		}
	}
}

// ownerOf returns the likely owner of a call's first key, if it is known.
func (r *routes) ownerOf(q call) string {
	schema, known := r.keys[q.node]
	if !known || len(q.keys) == 0 {
		return ""
	}
	key, err := lookup.KeysOf(schema, q.keys[:1])
	if err != nil {
		return ""
	}
	node := r.Nodes[q.node]
	partition := catalog.Placement{By: node.By, Hashed: node.Hashed}.Guess(key.Columns, 0, node.Partitions)
	for _, member := range r.Members {
		if slices.Contains(member.Partitions, partition) {
			return member.URL
		}
	}
	return ""
}
