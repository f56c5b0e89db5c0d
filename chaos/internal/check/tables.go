package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// TablesTopics names the topics of the tables job.
type TablesTopics struct{ Customers, Orders, Transfers, Revenue, Balance string }

// Revenue is what the tables job holds and emits for a country.
type Revenue struct{ Country, Count, Sum, Max int64 }

func (r Revenue) String() string {
	return fmt.Sprintf("country %d: count %d, sum %d, max %d", r.Country, r.Count, r.Sum, r.Max)
}

// Balance is the sum of all credits, and that less the sum of all debits.
type Balance struct{ Moved, Total int64 }

func (b Balance) String() string { return fmt.Sprintf("moved %d, total %d", b.Moved, b.Total) }

// PlacedOrder words an order that is joined to its customer.
func PlacedOrder(id, country, amount int64) string {
	return fmt.Sprintf("order %d: country %d, amount %d", id, country, amount)
}

// Tables models orders joined to customers and summed by country, and the balance of transfers.
type Tables struct {
	topics  TablesTopics
	changes []change
}

type tableRow struct{ Customer, Country, Amount int64 }

// change has no row if it is a delete.
type change struct {
	Record
	id  int64
	row *tableRow
}

// NewTables reads the input. Orders are Debezium's events, and the others are upserts.
func NewTables(topics TablesTopics, input []Record) (*Tables, error) {
	t := &Tables{topics: topics}
	for _, r := range input {
		id, err := strconv.ParseInt(string(r.Key), 10, 64)
		var event struct{ After *tableRow }
		switch {
		case err != nil || r.Value == nil:
		case r.Topic == topics.Orders:
			err = json.Unmarshal(r.Value, &event)
		default:
			err = json.Unmarshal(r.Value, &event.After)
		}
		if err != nil {
			return nil, fmt.Errorf("reading input %v: %w", r, err)
		}
		t.changes = append(t.changes, change{r, id, event.After})
	}
	return t, nil
}

func (t *Tables) results(cut Cut) (placed, revenue, balance []string) {
	rows := map[string]map[int64]*tableRow{t.topics.Customers: {}, t.topics.Orders: {}, t.topics.Transfers: {}}
	for _, c := range t.changes {
		if c.Offset < cut[c.Topic][c.Partition] {
			rows[c.Topic][c.id] = c.row
		}
	}
	countries := map[int64]Revenue{}
	for id, order := range rows[t.topics.Orders] {
		if order == nil || rows[t.topics.Customers][order.Customer] == nil {
			continue
		}
		country := rows[t.topics.Customers][order.Customer].Country
		so := countries[country]
		countries[country] = Revenue{country, so.Count + 1, so.Sum + order.Amount, max(so.Max, order.Amount)}
		placed = append(placed, PlacedOrder(id, country, order.Amount))
	}
	for _, r := range countries {
		revenue = append(revenue, r.String())
	}
	var moved int64
	for _, transfer := range rows[t.topics.Transfers] {
		if transfer != nil {
			moved += transfer.Amount
		}
	}
	if moved > 0 {
		balance = []string{Balance{Moved: moved}.String()}
	}
	return placed, revenue, balance
}

// State implements Model.
func (t *Tables) State(cut Cut) []string {
	placed, revenue, balance := t.results(cut)
	return slices.Concat(placed, revenue, balance)
}

// CheckOutput implements Model. Both outputs must be right after each mend and in the end, and no total may ever be other than 0.
func (t *Tables) CheckOutput(output []Record, timelines []Timeline) error {
	for _, r := range inTopic(output, t.topics.Balance) {
		var b Balance
		if r.Value != nil && (json.Unmarshal(r.Value, &b) != nil || b.Total != 0) {
			return fmt.Errorf("%v shows a transfer half done: %s", r, r.Value)
		}
	}
	for number, timeline := range timelines {
		if !timeline.Mended {
			continue
		}
		soFar := where(output, func(r Record) bool { return r.Timeline < int64(number) || r.Timeline == int64(number) && r.Mends })
		if err := t.checkStanding(fmt.Sprint("after the mend of timeline ", number), soFar, timeline.From); err != nil {
			return err
		}
	}
	return t.checkStanding("in the end", output, timelines[len(timelines)-1].Reached)
}

func (t *Tables) checkStanding(when string, output []Record, cut Cut) error {
	_, revenue, balance := t.results(cut)
	return errors.Join(
		sameTable("the revenue "+when, inTopic(output, t.topics.Revenue), wordAs[Revenue], revenue),
		sameTable("the balance "+when, inTopic(output, t.topics.Balance), wordAs[Balance], balance))
}

func wordAs[T fmt.Stringer](r Record) (string, error) {
	var row T
	if err := json.Unmarshal(r.Value, &row); err != nil {
		return "", fmt.Errorf("%v is not a %T: %s", r, row, r.Value)
	}
	return row.String(), nil
}
