package topologytest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

type member struct {
	ID   int
	Mail string
}

// members is a table by ID, from which a row with no mail is removed.
func members(b *topology.Builder) topology.Stream {
	return read[member](b).
		Aggregate("latest", topology.Aggregate{By: []string{"ID"}, Values: []topology.Column{topology.As("Mail", "last(Mail)")}}).
		Filter("present", `Mail != ""`)
}

func lines(d *topologytest.Driver, topic string) (all []string) {
	for _, r := range d.Records(topic) {
		all = append(all, fmt.Sprintf("%s %s", r.Key, r.Value))
	}
	return all
}

func TestASinksOwnKeyFollowsItsRow(t *testing.T) {
	b := topology.NewBuilder("job")
	members(b).Sink("out", topology.Sink{Topic: "out", Key: []string{"Mail"}})
	d := topologytest.New(t, b)
	d.Send("in", member{1, "a"}, member{2, "b"})
	d.CommitAndCrash()
	d.Send("in", member{1, "b"}, member{2, "c"}, member{3, "d"})
	d.Commit()
	d.Send("in", member{2, "c"}, member{3, ""})
	require.ElementsMatch(t, []member{{1, "b"}, {2, "c"}}, topologytest.Table[member](d, "out"))
	require.Len(t, d.Records("out"), 7, "the key that changed hands had no tombstone, and the repeat no record: %q", lines(d, "out"))
}

func TestTwoRowsUnderOneKeyAreReportedOnce(t *testing.T) {
	b := topology.NewBuilder("job")
	b.OnError(topology.DeadLetter)
	members(b).Sink("out", topology.Sink{Topic: "out", Key: []string{"Mail"}})
	d := topologytest.New(t, b)
	d.Send("in", member{1, "a"})
	d.Commit()
	d.Send("in", member{2, "a"})
	d.CommitAndCrash()
	require.Equal(t, []member{{1, "a"}}, topologytest.Table[member](d, "out"))
	require.Equal(t, []string{` {"ID":2,"Mail":"a"}`}, lines(d, "job-dead-letters"))
	d.Send("in", member{1, ""})
	require.Equal(t, []member{{2, "a"}}, topologytest.Table[member](d, "out"), "it takes the key once that is free")
}

func TestASinkThatCannotTellRowsApartIsRefused(t *testing.T) {
	b := topology.NewBuilder("job")
	members(b).Select("mails", "Mail").Sink("out", toOut)
	_, err := b.Build()
	require.ErrorContains(t, err, `node "out": no columns of this table are known to tell its rows apart`)
}

func TestChangeEventsOfATableAndOfAStream(t *testing.T) {
	b := topology.NewBuilder("job")
	members(b).Sink("out", topology.Sink{Topic: "out", Changes: topology.Debezium})
	b.Source("other", topology.Source{Topics: []string{"other"}, Columns: "N: int64"}).Sink("copy", topology.Sink{Topic: "copy", Changes: topology.Debezium})
	d := topologytest.New(t, b)
	for _, mail := range []string{"a", "a", "b", ""} {
		d.Send("in", member{1, mail})
		d.CommitAndCrash()
	}
	require.Equal(t, []string{
		`1 {"before":null,"after":{"ID":1,"Mail":"a"},"op":"c"}`,
		`1 {"before":{"ID":1,"Mail":"a"},"after":{"ID":1,"Mail":"b"},"op":"u"}`,
		`1 {"before":{"ID":1,"Mail":"b"},"after":null,"op":"d"}`,
	}, lines(d, "out"))
	d.Send("other", tally{1}, tally{1})
	require.Equal(t, []string{` {"before":null,"after":{"N":1},"op":"c"}`, ` {"before":null,"after":{"N":1},"op":"c"}`}, lines(d, "copy"))
}

func TestAFunctionReadsATablesChanges(t *testing.T) {
	b, moves := topology.NewBuilder("job"), state.Value[int]("moves")
	changes := topology.ChangesOf(topology.Rows[member](members(b)), "changes")
	topology.PerKey(changes, "f", topology.Keyed[int, topology.Change[member], note]{
		By: []string{"ID"}, State: states{moves},
		OnRow: func(k *topology.Key[int, note], c topology.Change[member]) error {
			*moves.Of(k).OrDefault(0)++
			k.Emit(note{fmt.Sprint(k.ID(), c.Before, c.After, *moves.Of(k).Get())})
			return nil
		},
	}).Sink("out", toOut)
	d := topologytest.New(t, b)
	for _, mail := range []string{"a", "b", ""} {
		d.Send("in", member{7, mail})
		d.CommitAndCrash()
	}
	require.Equal(t, []string{"7 <nil> &{7 a} 1", "7 &{7 a} &{7 b} 2", "7 &{7 b} <nil> 3"}, said(d))

	b = topology.NewBuilder("job")
	topology.Map(topology.Rows[member](members(b)), "f", func(m member) (member, error) { return m, nil }).Sink("out", toOut)
	_, err := b.Build()
	require.ErrorContains(t, err, "read that with ChangesOf")
}

func TestAPlainSourceSkipsTombstonesOnlyIfToldTo(t *testing.T) {
	for changes, wantBad := range map[topology.Changes]int{"": 1, topology.NoChanges: 0} {
		b := topology.NewBuilder("job")
		b.OnError(topology.DeadLetter)
		topology.Read[member](b, "in", topology.Source{Topics: []string{"in"}, Changes: changes}).
			Aggregate("count", topology.Aggregate{Values: []topology.Column{topology.As("N", "count()")}}).Sink("out", toOut)
		d := topologytest.New(t, b)
		d.Send("in", member{1, "a"}, topologytest.Record{Key: []byte("1")})
		require.Equal(t, []tally{{1}}, topologytest.Table[tally](d, "out"))
		require.Len(t, d.Records("job-dead-letters"), wantBad)
	}
}

func TestOnlyAChangeEventsColumnsExcuseATombstone(t *testing.T) {
	for columns, wantBad := range map[string]int{"op: string": 1, "before: int64, after: int64": 1, "op: string, after: struct<id: int64>": 0, "__op: string": 0} {
		b := topology.NewBuilder("job")
		b.OnError(topology.DeadLetter)
		b.Source("in", topology.Source{Topics: []string{"in"}, Columns: columns}).
			Aggregate("count", topology.Aggregate{Values: []topology.Column{topology.As("N", "count()")}}).Sink("out", toOut)
		d := topologytest.New(t, b)
		d.Send("in", topologytest.Record{Key: []byte("1")})
		require.Len(t, d.Records("job-dead-letters"), wantBad, columns)
	}
}

func TestAKeyThatLeavesTheTopOfAStreamGetsATombstone(t *testing.T) {
	b := topology.NewBuilder("job")
	read[member](b).Top("best", topology.Top{N: 1, Of: "ID"}).Sink("out", topology.Sink{Topic: "out", Key: []string{"Mail"}})
	d := topologytest.New(t, b)
	d.Send("in", member{1, "a"})
	d.Commit()
	d.Send("in", member{2, "b"})
	require.Equal(t, []member{{2, "b"}}, topologytest.Table[member](d, "out"))
}
