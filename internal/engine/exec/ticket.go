package exec

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// A ticket is the header that lets a letter be retried. It holds the letter's series and number,
// and what the letter does not show of its record: the timestamp, and whether there was a key.
const ticketHeader, ticketFormat = "varve-retry", "%s %d %d %t"

// maxSeries bounds those that a commit stores. The oldest that have ended make room.
const maxSeries = 64

type seriesKey struct{ node, input, topic string }

// openSeries returns the series for a node's next letter about the current input, or nil if that could not be retried.
func (p *Partition) openSeries(node, topic string) *progress.Series {
	key := seriesKey{node, p.origins.Topic, topic}
	if open, known := p.open[key]; known || !p.env.Tickets {
		return open
	}
	if p.open == nil {
		p.open = map[seriesKey]*progress.Series{}
	}
	p.open[key] = nil
	route, err := p.plan.RouteFor(node, key.input)
	if err != nil {
		return nil
	}
	target, query := route.Target.Name, p.plan.QueryAround(route.Target.Name)
	for _, s := range p.series {
		if s.Ended || (seriesKey{target, key.input, topic}) != (seriesKey{s.Node, s.Input, s.Topic}) {
			continue
		}
		if slices.Equal(s.Beside, route.Beside) && s.Query == query {
			p.open[key] = s
			return s
		}
		s.Ended = true
	}
	if oldest := slices.IndexFunc(p.series, func(s *progress.Series) bool { return s.Ended }); oldest >= 0 && len(p.series) >= maxSeries {
		p.series = slices.Delete(p.series, oldest, oldest+1)
	}
	// The id is random, so that no other job, timeline or reset can have made it.
	const idLength = 16
	p.open[key] = &progress.Series{ID: rand.Text()[:idLength], Node: target, Input: key.input, Topic: topic, Beside: route.Beside, Query: query}
	p.series = append(p.series, p.open[key])
	return p.open[key]
}

// addTicket gives none to a letter that has no room for it, which must not cost the letter its record.
func (s *instance) addTicket(letter *record.Out, of *record.In, limit int) {
	series := s.partition.openSeries(s.Name, letter.Topic)
	if series == nil {
		return
	}
	ticketed := *letter
	ticketed.Headers = append(ticketed.Headers, textHeader(ticketHeader, fmt.Sprintf(ticketFormat, series.ID, series.Made+1, of.TimestampMs, of.Key != nil)))
	if ticketed.Size() <= limit {
		*letter = ticketed
		series.Made++
	}
}

// EndSeries is for a state that has just been restored: the letters after it have used the next numbers.
func (p *Partition) EndSeries() {
	for _, s := range p.series {
		s.Ended = true
	}
	clear(p.open)
}

// Letter is a dead letter or late row that has a ticket.
type Letter struct {
	// Partition is the logical one that sent it.
	Partition int32

	series string
	number int64
	record record.In
}

// ReadLetter says why not, if the letter itself shows that it cannot be retried.
func ReadLetter(r record.In) (l Letter, whyNot string) {
	// The record may have had such headers of its own, so ours start at the last place.
	start, notes := 0, map[string]string{}
	for i, h := range r.Headers {
		if h.Key == "varve-topic" {
			start = i
		}
	}
	for _, h := range r.Headers[start:] {
		notes[h.Key] = string(h.Value)
	}
	l.record = record.In{Value: r.Value, Headers: r.Headers[:start:start]}
	var hasKey bool
	_, ticketErr := fmt.Sscanf(notes[ticketHeader], ticketFormat, &l.series, &l.number, &l.record.TimestampMs, &hasKey)
	partition, partitionErr := strconv.ParseUint(notes["varve-partition"], 10, 31)
	offset, offsetErr := strconv.ParseInt(notes["varve-offset"], 10, 64)
	switch {
	case notes["varve-truncated-from"] != "":
		return l, "it was cut short to fit its topic"
	case notes["varve-payload"] == "row":
		return l, fmt.Sprintf("it holds part of a row at node %q, and no whole record", notes["varve-node"])
	case ticketErr != nil || partitionErr != nil || offsetErr != nil:
		return l, fmt.Sprintf("it has no %s header: it is from an earlier release or had no room for one, or its record feeds a table or has no single way to node %q", ticketHeader, notes["varve-node"])
	}
	if hasKey {
		l.record.Key = r.Key
	}
	l.Partition, l.record.Offset = int32(partition), offset
	return l, ""
}
