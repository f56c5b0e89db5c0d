// Command everynode is a job with every kind of node and state that only Go has.
// The upgrade test builds it against the release too, so it uses only what that had.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"
	_ "modernc.org/sqlite"

	"github.com/varve-stream/varve/cli"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/state/protostate"
	"github.com/varve-stream/varve/state/sqlstate"
	"github.com/varve-stream/varve/topology"
)

type order struct {
	ID   int64    `json:"id"`
	User int64    `json:"user"`
	SKU  int64    `json:"sku"`
	Tags []string `json:"tags"`
}

type price struct {
	SKU   int64 `json:"sku"`
	Price int64 `json:"price"`
}

// line is every node's output. It spells what the node holds, so that any loss shows.
type line struct{ Text string }

func lineOf(parts ...any) line { return line{fmt.Sprintln(parts...)} }

type key = topology.Key[int64, line]

var bySKU = []string{"sku"}

func main() {
	name := os.Getenv("JOB")
	b := topology.NewBuilder(name)
	orders := topology.Read[order](b, "orders", topology.Source{
		Topics: []string{name + "-orders"}, Columns: "id: int64, user: int64, sku: int64, tags: list<string>, t: timestamp(s)",
		PartitionedBy: []string{"user"}, EventTime: topology.EventTime{Column: "t"},
	})
	prices := topology.Read[price](b, "prices", topology.Source{
		Topics: []string{name + "-prices"}, Columns: "sku: int64, price: int64, since: timestamp(s)", EventTime: topology.EventTime{Column: "since"},
	})
	states := everyState(orders)
	outputs := map[string]topology.Stream{
		"stateless": stateless(orders),
		"states":    states,
		"repeats":   repeats.From(states).Stream,
		"timers":    timers(orders),
		"wall":      byWallClock(orders),
		"unkeyed":   unkeyed(orders),
		"ruled":     ruled(orders, prices),
		"tabled":    tabled(orders, os.Getenv("DATABASE")),
		"tumbles":   windows(orders, "tumbles", topology.Window{Size: 70 * time.Second}, false),
		"hops":      windows(orders, "hops", topology.Window{Size: 90 * time.Second, Every: 30 * time.Second}, true),
		"sessions":  windows(orders, "sessions", topology.Window{Session: 12 * time.Second}, true),
		"rows":      rowWindows(orders),
		"numbered":  operators(orders),
	}
	for _, node := range slices.Sorted(maps.Keys(outputs)) {
		outputs[node].Sink(node+"-out", topology.Sink{Topic: name + "-" + node})
	}
	cli.MainFor(b)
}

func stateless(orders topology.Typed[order]) topology.Stream {
	even := topology.Where(orders, "even", func(o order) (bool, error) { return o.ID%2 == 0, nil })
	doubled := topology.Map(even, "doubled", func(o order) (order, error) { return order{ID: 2 * o.ID, Tags: o.Tags}, nil })
	return topology.FlatMap(doubled, "stateless", func(o order, emit func(line)) error {
		for _, tag := range o.Tags {
			emit(lineOf(o.ID, tag))
		}
		return nil
	}).Stream
}

var repeats = topology.NewOutput[line]("repeats")

func everyState(orders topology.Typed[order]) topology.Stream {
	type profile struct {
		Orders int64
		Tags   []string
		Seen   time.Time
	}
	var (
		count   = state.Value[int64]("count")
		whole   = state.Value[profile]("profile")
		seen    = state.Flag("seen")
		latest  = state.List[int64]("latest")
		users   = state.Map[int64, int64]("users")
		lately  = state.Map[int64, bool]("lately", state.EventTimeTTL(30*time.Second))
		total   = state.Reducing("total", func(total, next int64) int64 { return total + next })
		message = protostate.Value[*wrapperspb.Int64Value]("message")
		text    = state.Value[int]("text", state.Encoding(
			func(n int) ([]byte, error) { return []byte(strconv.Itoa(n)), nil },
			func(text []byte) (int, error) { return strconv.Atoi(string(text)) }))
	)
	return topology.PerKey(orders, "states", topology.Keyed[int64, order, line]{
		By: bySKU, Outputs: []topology.NamedOutput{repeats},
		State: []state.Descriptor{count, whole, seen, latest, users, lately, total, message, text},
		// Having one puts the rows in time order.
		OnTimer: func(*key, topology.Timer) error { return nil },
		OnRow: func(k *key, o order) error {
			if seen.Of(k).IsSet() {
				repeats.Emit(k, lineOf(o.ID))
			}
			seen.Of(k).Set()
			n, p := count.Of(k).OrDefault(0), whole.Of(k).OrDefault(profile{})
			k.Emit(lineOf(o.ID, *n, *p, slices.Collect(latest.Of(k).All()), total.Of(k).Add(o.ID), message.Of(k).Get().Value, *text.Of(k).OrDefault(0)))
			*n++
			*p = profile{p.Orders + 1, o.Tags, k.Time()}
			if *n%7 == 0 {
				latest.Of(k).Clear()
			}
			latest.Of(k).Append(o.ID)
			message.Of(k).Get().Value += o.User
			*text.Of(k).Get() += 3
			*users.Of(k).At(o.User).OrDefault(0)++
			lately.Of(k).At(o.User).Set(true)
			var held []int64
			for user := range lately.Of(k).All() {
				held = append(held, user, *users.Of(k).At(user).Get())
			}
			k.Emit(lineOf(o.ID, held))
			return nil
		},
	}).Stream
}

func timers(orders topology.Typed[order]) topology.Stream {
	burst := state.Value[int64]("burst")
	return topology.PerKey(orders, "timers", topology.Keyed[int64, order, line]{
		By: []string{"user"}, State: []state.Descriptor{burst},
		OnRow: func(k *key, _ order) error {
			*burst.Of(k).OrDefault(0)++
			k.SetTimer("quiet", k.Time().Add(12*time.Second))
			return nil
		},
		OnTimer: func(k *key, timer topology.Timer) error {
			k.Emit(lineOf(k.ID(), timer, *burst.Of(k).Get()))
			burst.Of(k).Clear()
			return nil
		},
	}).Stream
}

// byWallClock has a timer and a TTL that outlast the test, which finds them in the state.
func byWallClock(orders topology.Typed[order]) topology.Stream {
	count := state.Value[int64]("count", state.TTL(time.Hour))
	return topology.PerKey(orders, "wall", topology.Keyed[int64, order, line]{
		By: []string{"user"}, State: []state.Descriptor{count},
		OnRow: func(k *key, o order) error {
			*count.Of(k).OrDefault(0)++
			k.SetWallTimer("later", k.Now().Add(time.Hour))
			k.Emit(lineOf(o.User, o.ID, *count.Of(k).Get()))
			return nil
		},
		OnWallTimer: func(k *key, timer topology.Timer) error {
			k.Emit(lineOf(k.ID(), timer))
			return nil
		},
	}).Stream
}

func unkeyed(orders topology.Typed[order]) topology.Stream {
	split, union := state.SplitList[int64]("split"), state.UnionList[int64]("union")
	return topology.PerKey(orders, "unkeyed", topology.Keyed[struct{}, order, line]{
		State: []state.Descriptor{split, union},
		OnRow: func(k *topology.Key[struct{}, line], o order) error {
			if o.ID%20 == 0 {
				split.Of(k).Append(o.ID)
				union.Of(k).Append(o.User)
				k.Emit(lineOf(slices.Collect(split.Of(k).All()), slices.Collect(union.Of(k).All())))
			}
			return nil
		},
	}).Stream
}

func ruled(orders topology.Typed[order], prices topology.Typed[price]) topology.Stream {
	sums := state.Broadcast[int64, int64]("sums")
	return topology.PerKey(orders, "ruled", topology.Keyed[int64, order, line]{
		By: []string{"user"}, State: []state.Descriptor{sums},
		Broadcast: topology.Broadcast[int64, price, line]{From: prices, InTimeOrder: true, OnRow: func(all *topology.AllKeys[int64, line], p price) error {
			*sums.Edit(all).At(p.SKU).OrDefault(0) += p.Price
			return nil
		}},
		OnRow: func(k *key, o order) error {
			k.Emit(lineOf(o.ID, sums.Of(k).At(o.SKU).OrDefault(-1)))
			return nil
		},
	}).Stream
}

func tabled(orders topology.Typed[order], path string) topology.Stream {
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(30000)")
	if err == nil {
		_, err = db.Exec(`CREATE TABLE IF NOT EXISTS counts ("user" bigint PRIMARY KEY, value bigint)`)
	}
	if err != nil {
		log.Fatal(err)
	}
	counts := sqlstate.Value[int64](db, "counts")
	return topology.PerKey(orders, "tabled", topology.Keyed[int64, order, line]{
		By: []string{"user"}, State: []state.Descriptor{counts},
		OnRow: func(k *key, o order) error {
			*counts.Of(k).OrDefault(0)++
			k.Emit(lineOf(o.User, o.ID, *counts.Of(k).Get()))
			return nil
		},
	}).Stream
}

func windows(orders topology.Typed[order], name string, window topology.Window, keepRows bool) topology.Stream {
	return topology.PerWindow(orders, name, topology.Windowed[int64, order, int64, line]{
		By: []string{"user"}, Window: window, KeepRows: keepRows,
		Add:    func(total *int64, o order) error { *total += o.ID; return nil },
		Merge:  func(total *int64, later int64) error { *total += later; return nil },
		Result: func(w topology.Closed[int64, order, int64], emit func(line)) error { emit(lineOf(w)); return nil },
	}).Stream
}

func rowWindows(orders topology.Typed[order]) topology.Stream {
	return topology.PerWindow(orders, "rows", topology.Windowed[int64, order, struct{}, line]{
		By: bySKU, Window: topology.Window{Size: 70 * time.Second},
		Result: func(w topology.Closed[int64, order, struct{}], emit func(line)) error { emit(lineOf(w)); return nil },
	}).Stream
}

func operators(orders topology.Typed[order]) topology.Stream {
	return orders.
		Apply("passed", topology.Operator{Reads: []string{"id"}, Columns: "id: int64", New: func(int32) topology.BatchOperator { return passer{} }}).
		Apply("numbered", topology.Operator{Columns: "id: int64, place: int64", New: func(int32) topology.BatchOperator { return new(numberer) }})
}

type passer struct{}

func (passer) Process(_ context.Context, in, out *columnar.Batch) ([]columnar.RowError, error) {
	out.Columns[0].Ints = append(out.Columns[0].Ints, in.Columns[0].Ints...)
	return nil, nil
}

// numberer gives each row its place in its partition.
type numberer struct{ rows int64 }

func (n *numberer) Process(_ context.Context, in, out *columnar.Batch) ([]columnar.RowError, error) {
	for _, id := range in.Columns[0].Ints {
		n.rows++
		out.Columns[0].Ints = append(out.Columns[0].Ints, id)
		out.Columns[1].Ints = append(out.Columns[1].Ints, n.rows)
	}
	return nil, nil
}

func (n *numberer) Snapshot() ([]byte, error)     { return json.Marshal(n.rows) }
func (n *numberer) Restore(snapshot []byte) error { return json.Unmarshal(snapshot, &n.rows) }
