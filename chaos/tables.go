package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/chaos/internal/check"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/topology"
)

// tables keeps revenue by country from the changes of two tables, and balances transfers between accounts.
type tables struct {
	name  string
	names check.TablesTopics
}

const customerIDs, orderIDs, transferIDs, accountIDs, countryIDs = 200, 2000, 500, 40, 12

func newTables(s site) workload {
	job := s.Job
	return tables{job, check.TablesTopics{
		Customers: job + "-customers", Orders: job + "-orders", Transfers: job + "-transfers", Revenue: job + "-revenue", Balance: job + "-balance",
	}}
}

func (t tables) sources(b *topology.Builder) (customers, orders, transfers topology.Stream) {
	read := func(name, topic string, changes topology.Changes, columns string) topology.Stream {
		return b.Source(name, topology.Source{Topics: []string{topic}, Changes: changes, PrimaryKey: []string{"id"}, Columns: "id: int64, " + columns})
	}
	return read("customers", t.names.Customers, topology.Upsert, "country: int64"),
		read("orders", t.names.Orders, topology.Debezium, "customer: int64, amount: int64"),
		read("transfers", t.names.Transfers, topology.Upsert, "payer: int64, payee: int64, amount: int64")
}

func (t tables) job() (*topology.Topology, error) {
	b := topology.NewBuilder(t.name)
	customers, orders, transfers := t.sources(b)
	countries := customers.Derive("buyers", topology.As("customer", "id")).Select("countries", "customer", "country")
	orders.Join("placed", countries, topology.Join{By: []string{"customer"}, Tables: true}).
		Aggregate("revenue", topology.Aggregate{By: []string{"country"}, Values: []topology.Column{
			topology.As("count", "count()"), topology.As("sum", "sum(amount)"), topology.As("max", "max(amount)"),
		}}).Sink("revenue-out", topology.Sink{Topic: t.names.Revenue})

	sumBy := func(side, party string) topology.Stream {
		return transfers.Derive(party+"s", topology.As("account", party)).
			Aggregate(side+"s", topology.Aggregate{By: []string{"account"}, Values: []topology.Column{topology.As(side, "sum(amount)")}})
	}
	sumBy("credit", "payee").Join("accounts", sumBy("debit", "payer"), topology.Join{By: []string{"account"}, Type: topology.Full, Tables: true}).
		Aggregate("balance", topology.Aggregate{Values: []topology.Column{
			topology.As("moved", "sum(credit)"), topology.As("total", "sum((credit ?? 0) - (debit ?? 0))"),
		}}).Sink("balance-out", topology.Sink{Topic: t.names.Balance, AtEpochs: true})
	return b.Build()
}

func (t tables) topics() (inputs, outputs []string) {
	return []string{t.names.Customers, t.names.Orders, t.names.Transfers}, []string{t.names.Revenue, t.names.Balance}
}

// record often deletes a key that has no row, and often repeats a customer's.
func (t tables) record(random *rand.Rand, _ int64) *kgo.Record {
	topic, id, amount := t.names.Orders, random.Int64N(orderIDs), 1+random.Int64N(1<<40)
	value := fmt.Appendf(nil, `{"op":"u","after":{"id":%d,"customer":%d,"amount":%d}}`, id, random.IntN(customerIDs), amount)
	switch random.IntN(10) {
	case 0:
		topic, id = t.names.Customers, random.Int64N(customerIDs)
		value = fmt.Appendf(nil, `{"id":%d,"country":%d}`, id, random.IntN(countryIDs))
	case 1, 2, 3:
		topic, id = t.names.Transfers, random.Int64N(transferIDs)
		value = fmt.Appendf(nil, `{"id":%d,"payer":%d,"payee":%d,"amount":%d}`, id, random.IntN(accountIDs), random.IntN(accountIDs), amount)
	case 4:
		value = fmt.Appendf(nil, `{"op":"d","before":{"id":%d}}`, id)
	}
	if random.IntN(8) == 0 {
		value = nil
	}
	return &kgo.Record{Topic: topic, Partition: int32(id % partitions), Key: strconv.AppendInt(nil, id, 10), Value: value}
}

func (tables) state() map[string]func(*columnar.Batch, int) string {
	return map[string]func(*columnar.Batch, int) string{
		"placed": func(batch *columnar.Batch, row int) string {
			value := func(column string) int64 { return batch.Column(column).Ints[row] }
			return check.PlacedOrder(value("id"), value("country"), value("amount"))
		},
		"revenue": func(batch *columnar.Batch, row int) string {
			value := func(column string) int64 { return batch.Column(column).Ints[row] }
			return check.Revenue{Country: value("country"), Count: value("count"), Sum: value("sum"), Max: value("max")}.String()
		},
		"balance": func(batch *columnar.Batch, row int) string {
			return check.Balance{Moved: batch.Column("moved").Ints[row], Total: batch.Column("total").Ints[row]}.String()
		},
	}
}

func (t tables) model(input []check.Record) (check.Model, error) {
	return check.NewTables(t.names, input)
}
