package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
)

const (
	defaultPage, maxPage    = 1000, 10_000
	arrowStream             = "application/vnd.apache.arrow.stream"
	cursorFormat, epochMark = "%d.%x", "~"
)

var parameters = []string{"key", "null", "state", "epoch", "from", "to", "limit", "cursor", "format"}

// request is a query on state, understood.
type request struct {
	catalog *catalog.Catalog
	lookup.Question
	// keys is nil for a scan.
	keys *columnar.Batch
	// epoch is a number, a name or latest, or empty for the last commit.
	epoch   string
	asArrow bool
}

func readRequest(plan *plan.Plan, r *http.Request) (q request, err error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return q, fmt.Errorf("the query must be percent-encoded: %w", err)
	}
	// A misspelt epoch or key must not pass for another question.
	for name, given := range values {
		if !slices.Contains(parameters, name) {
			return q, fmt.Errorf("there is no parameter %q: %s", name, suggest.Among(name, parameters))
		} else if name != "key" && name != "null" && (len(given) > 1 || given[0] == "") {
			return q, fmt.Errorf("%s takes one value", name)
		}
	}
	if q.catalog, err = plan.Catalog(r.PathValue("node")); err != nil {
		return q, err
	}
	q.Node, q.epoch = q.catalog.Name, values.Get("epoch")
	if err := q.readKeys(r, values); err != nil {
		return q, fmt.Errorf("node %q: %w", r.PathValue("node"), err)
	}
	if err := q.chooseTables(values.Get("state")); err != nil {
		return q, err
	}
	format := values.Get("format")
	switch q.asArrow = format == "arrow" || format == "" && r.Header.Get("Accept") == arrowStream; {
	case format != "" && format != "json" && format != "arrow":
		return q, fmt.Errorf("format is json or arrow, not %q", format)
	case q.asArrow && len(q.Tables) > 1:
		return q, fmt.Errorf("an Arrow stream has one schema, so choose one of %q with state=NAME", q.Tables)
	}
	return q, errors.Join(q.readPage(values), q.readWindows(values))
}

func (q *request) readKeys(r *http.Request, values url.Values) (err error) {
	var body queryapi.Keys
	switch inQuery := values.Has("key") || values.Has("null"); {
	case r.Method == http.MethodPost && inQuery:
		return errors.New("a POST has its keys in its body alone")
	case r.Method == http.MethodPost:
		err = readBody(r, &body)
	case inQuery:
		body.Keys, err = lookup.KeysOfTexts(q.catalog.Key, values["key"], values["null"])
	default:
		return nil
	}
	if err = cmp.Or(q.catalog.CheckLookup(), err); err != nil {
		return err
	}
	if len(body.Keys) == 0 || len(body.Keys) > queryapi.MaxKeys {
		return fmt.Errorf("a request has 1 to %d keys, not %d", queryapi.MaxKeys, len(body.Keys))
	}
	q.keys, err = lookup.KeysOf(q.catalog.Key, body.Keys)
	return err
}

func (q *request) chooseTables(name string) error {
	if name == "" {
		for _, table := range q.catalog.Shown {
			if table.Queryable && !table.Internal && (!table.Unkeyed || q.keys == nil) {
				q.Tables = append(q.Tables, table.Name)
			}
		}
		if len(q.Tables) == 0 {
			return refusalf(http.StatusForbidden, "node %q has no state that its author lets such a query read: use `state get` or `state dump`", q.Node)
		}
		return nil
	}
	table, err := queryable(q.catalog, name)
	q.Tables = []string{name}
	if err == nil && table.Unkeyed && q.keys != nil {
		err = fmt.Errorf("state %q belongs to no key: leave the key out", name)
	}
	return err
}

func queryable(c *catalog.Catalog, name string) (catalog.TableInfo, error) {
	table, err := c.Table(name)
	if err == nil && !table.Queryable {
		err = refusalf(http.StatusForbidden, "that state of node %q is private: use `state get` or `state dump`", plan.OwnerOf(c.Node))
	}
	return table, err
}

func (q *request) readPage(values url.Values) (err error) {
	if q.keys != nil && (values.Has("limit") || values.Has("cursor")) {
		return errors.New("limit and cursor are for a scan: leave them out, or the keys")
	}
	q.Limit = defaultPage
	if values.Has("limit") {
		if q.Limit, err = strconv.Atoi(values.Get("limit")); err != nil || q.Limit < 1 || q.Limit > maxPage {
			return fmt.Errorf("limit is 1 to %d keys, not %q", maxPage, values.Get("limit"))
		}
	}
	if cursor := values.Get("cursor"); cursor != "" {
		return q.readCursor(cursor)
	}
	return nil
}

// A cursor has its scan's epoch, since latest or a name may stand for another by the next page.
func cursorOf(q lookup.Question, epoch *int64) string {
	cursor := fmt.Sprintf(cursorFormat, q.Partition, q.Rank)
	if epoch != nil {
		cursor += fmt.Sprint(epochMark, *epoch)
	}
	return cursor
}

func (q *request) readCursor(cursor string) error {
	place, epoch, _ := strings.Cut(cursor, epochMark)
	if _, err := fmt.Sscanf(place, cursorFormat, &q.Partition, &q.Rank); err != nil || q.Partition < 0 || cursorOf(q.Question, nil) != place {
		return fmt.Errorf("cursor takes the next of an earlier answer, not %q", cursor)
	}
	if _, err := strconv.ParseInt(q.epoch, 10, 64); (epoch == "") != (q.epoch == "") || err == nil && q.epoch != epoch {
		return errors.New("the cursor is of a scan at another epoch: keep epoch as it was on the first page")
	}
	q.epoch = epoch
	return nil
}

func (q *request) readWindows(values url.Values) error {
	for name, bound := range map[string]**int64{"from": &q.From, "to": &q.To} {
		if !values.Has(name) {
			continue
		}
		if !slices.ContainsFunc(q.catalog.Shown, lookup.HasWindows) {
			return fmt.Errorf("node %q has no windows: leave out from and to", q.Node)
		}
		parsed, err := lookup.KeysOf(columnar.Schema{{Name: name, Type: columnar.Type{Kind: columnar.Timestamp}}}, [][]any{{values.Get(name)}})
		if err != nil {
			return fmt.Errorf("%s takes a time like 2024-05-01T12:00:00Z, not %q", name, values.Get(name))
		}
		*bound = &parsed.Columns[0].Ints[0]
	}
	return nil
}
