package exec

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/varve-stream/varve/internal/engine/op"
)

// Bad describes a record or row that a node could not use.
type Bad struct {
	Node, What, Cause string
	// Key is the record's, which is for the status and never for the log. It is empty in a job that has any private state.
	Key string
}

func (b Bad) Error() string { return fmt.Sprintf("node %q cannot use %s: %s", b.Node, b.What, b.Cause) }

// KeptBad is how many of the latest bad records are described.
const KeptBad = 20

const longestKey = 200

// rejection is a bad record whose reason has yet to be redacted, which costs too much to do for each of a flood.
type rejection struct {
	by               *instance
	what, cause, key string
}

// rejections are the first and the latest since the last commit.
type rejections struct {
	first  *Bad
	latest []rejection
}

func (r *rejections) add(by *instance, a aside, cause error) {
	next := rejection{by, a.what, cause.Error(), string(a.letter.Key[:min(len(a.letter.Key), 2*longestKey)])}
	if r.first == nil {
		r.first = new(next.describe())
	}
	r.latest = append(r.latest[max(0, len(r.latest)+1-KeptBad):], next)
}

func (r *rejections) describeLatest() (latest []Bad) {
	for _, each := range r.latest {
		latest = append(latest, each.describe())
	}
	return latest
}

func (r rejection) describe() Bad {
	bad := Bad{Node: r.by.ownerName(), What: r.what, Cause: op.Shorten(r.by.reasonOf(errors.New(r.cause)).Error(), 2000)}
	switch {
	case r.by.partition.plan.HasPrivate(): // a record's key may be that node's, wherever it fails
	case strconv.CanBackquote(r.key):
		bad.Key = op.Shorten(r.key, longestKey)
	default:
		bad.Key = op.Shorten(strconv.Quote(r.key), longestKey)
	}
	return bad
}
