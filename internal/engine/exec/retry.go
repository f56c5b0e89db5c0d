package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// Tally hears what becomes of each letter.
type Tally interface {
	// NoteSent is for one whose record has got past its node, and says whether a later node set it aside.
	NoteSent(setAside bool)
	// NoteRepeat is for one that was retried before.
	NoteRepeat()
	// NoteLeft takes a reason that many letters share, and perhaps this one's details.
	NoteLeft(reason, example string)
}

// Undone is why a letter is left whose refusal the state does not descend from.
const Undone = "a restore, rescale or reset has taken the job off the history that sent it"

// Each letter that is left among retried ones costs every commit a range. From maxRanges on, a record that is refused
// again gets a new letter in place of its old one. Only a topic with holes in it can reach hardMaxRanges.
const maxRanges, hardMaxRanges = 64, 1024

// attempt is one record on its way back to the node that refused it.
type attempt struct {
	*plan.Route
	// topic is the one that its letter is in.
	topic string
	// refusal is the note of a node that will not have it.
	refusal *record.Header
}

// skips keeps the record from the branches that had it the first time.
func (a *attempt) skips(from, to *instance) bool {
	return from.Node != a.Target && slices.Contains(a.Way, from.Node) && !slices.Contains(a.Way, to.Node)
}

// refusesAgain takes the refusal of a retried record that has not got past its node. Later nodes see it for the first time.
func (s *instance) refusesAgain(in *op.Batch, row int, why record.Header) bool {
	a := s.partition.attempt
	if a == nil || s.partition.origins.RecordOf(in, row) == nil || !slices.Contains(a.Way, s.Node) {
		return false
	}
	a.refusal = &why
	return true
}

// RetrySome sends letters' records to the nodes that refused them, and returns how many letters it had time for.
func (p *Partition) RetrySome(ctx context.Context, letters []Letter, tally Tally) (taken int, err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	if level, err := p.catchUp(); !level {
		return 0, err
	}
	routes := map[*progress.Series]*plan.Route{}
	for ; taken < len(letters) && err == nil && !p.mustYield() && !p.IsBehind(); taken++ {
		p.hasWorked = true
		err = p.retry(letters[taken], routes, tally)
	}
	return taken, err
}

func (p *Partition) retry(l Letter, routes map[*progress.Series]*plan.Route, tally Tally) error {
	at := slices.IndexFunc(p.series, func(s *progress.Series) bool { return s.ID == l.series })
	if at < 0 || l.number > p.series[at].Made {
		tally.NoteLeft(Undone, "")
		return nil
	}
	series := p.series[at]
	if series.IsRetried(l.number) {
		tally.NoteRepeat()
		return nil
	}
	if len(series.Retried) >= hardMaxRanges {
		tally.NoteLeft("too many of the letters before it are missing from the topic", "")
		return nil
	}
	if routes[series] == nil {
		route, err := p.routeFor(series)
		if err != nil {
			tally.NoteLeft(err.Error(), "")
			return nil
		}
		routes[series] = route
	}
	before := p.output.counts
	refusal, err := p.sendAgain(routes[series], series, l.record)
	switch {
	case err != nil:
		return err
	case refusal == nil:
		series.MarkRetried(l.number)
		tally.NoteSent(p.output.counts.Bad > before.Bad || p.output.counts.Late > before.Late)
		return p.advance()
	}
	target := p.instanceOf[routes[series].Target]
	about, why := target.aboutRecord(&l.record), errors.New(string(refusal.Value))
	if target.Private { // the tally goes to the control topic, and is printed
		why = target.reasonOf(why)
	}
	tally.NoteLeft(fmt.Sprintf("it is still refused at or before node %q", plan.OwnerOf(series.Node)), fmt.Sprintf("%s: %s", about.what, why))
	if len(series.Retried) >= maxRanges {
		series.MarkRetried(l.number)
		target.post(about, series.Topic, *refusal)
	}
	return nil
}

func (p *Partition) routeFor(series *progress.Series) (*plan.Route, error) {
	if series.Query != p.plan.QueryAround(series.Node) {
		return nil, fmt.Errorf("the query of node %q has changed or gone, and another part of it may have counted the record", plan.OwnerOf(series.Node))
	}
	route, err := p.plan.RouteTo(series.Node, series.Input)
	if err != nil {
		return nil, err
	}
	for _, name := range route.Behind {
		if slices.Contains(series.Beside, name) {
			return nil, fmt.Errorf("%q has since moved behind node %q, and may have counted it", name, series.Node)
		}
	}
	if p.instanceOf[route.Source].awaitsTable() {
		return nil, fmt.Errorf("source %q is waiting for a table to be read: run the job, and retry then", route.Source.Name)
	}
	return route, nil
}

func (p *Partition) sendAgain(route *plan.Route, series *progress.Series, r record.In) (refusal *record.Header, err error) {
	p.origins.TurnTo(slices.Index(p.plan.Inputs, series.Input), p.env.Counts[series.Input])
	p.attempt = &attempt{Route: route, topic: series.Topic}
	p.origins.Records = []record.In{r}
	p.origins.Resent = &op.Resent{Passed: func(node string) int64 { return p.named(node).Passed() }}
	err = p.instanceOf[route.Source].Operator.Push(0, nil)
	refusal = p.attempt.refusal
	p.attempt, p.origins.Records, p.origins.Resent = nil, nil, nil
	return refusal, err
}
