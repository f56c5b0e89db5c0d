package engine_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/topology"
)

type operatorFunc func(in, out *columnar.Batch) ([]columnar.RowError, error)

func (f operatorFunc) Process(_ context.Context, in, out *columnar.Batch) ([]columnar.RowError, error) {
	return f(in, out)
}

func applying(t *testing.T, create func(partition int32) topology.BatchOperator) *plan.Plan {
	b := topology.NewBuilder("job")
	b.OnError(topology.DeadLetter)
	in := b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "k: string, n: int64"})
	in.Apply("mine", topology.Operator{Reads: []string{"n"}, Columns: "n: int64", New: create}).Sink("out", topology.Sink{Topic: "out"})
	built, err := b.Build()
	require.NoError(t, err)
	return dataflow.PlanOf(built)
}

func startFunc(t *testing.T, f operatorFunc) *job {
	return start(t, applying(t, func(int32) topology.BatchOperator { return f }))
}

func numbers(ns ...int) (rows []string) {
	for _, n := range ns {
		rows = append(rows, `{"n":`+strconv.Itoa(n)+`}`)
	}
	return rows
}

func TestStatelessOperatorLosesOnlyTheRowsThatFail(t *testing.T) {
	j := startFunc(t, func(in, out *columnar.Batch) (rejected []columnar.RowError, _ error) {
		for row, n := range in.Columns[0].Ints {
			if n == 1 {
				rejected = append(rejected, columnar.RowError{Row: row, Err: errors.New("rejected")})
				continue
			}
			out.Columns[0].Ints = append(out.Columns[0].Ints, n, -n)
			switch n {
			case 2:
				return nil, errors.New("failed")
			case 3:
				out.Columns = nil
				panic("boom")
			}
		}
		return rejected, nil
	})
	c := j.send("in", numbers(7, 1)...).send("in", numbers(8, 3, 2, 9)...).commit()
	require.Equal(t, []string{`- {"n":7}`, `- {"n":-7}`, `- {"n":8}`, `- {"n":-8}`, `- {"n":9}`, `- {"n":-9}`}, c.lines("out"))
	require.Equal(t, []string{`- {"n":1}`, `- {"n":3}`, `- {"n":2}`}, c.lines(deadLetters))
	require.Contains(t, headersOf(c.records(deadLetters)[1])["varve-error"], "panic: boom")
}

func TestAStatelessOperatorWaitsOutARetriableError(t *testing.T) {
	calls, away := 0, topology.Retriable(errors.New("away"))
	j := startFunc(t, func(in, out *columnar.Batch) ([]columnar.RowError, error) {
		switch calls++; {
		case calls <= 2:
			return nil, away
		case in.Rows > 1, calls == 4:
			return []columnar.RowError{{Row: in.Rows - 1, Err: away}}, nil
		}
		out.Columns[0] = in.Columns[0]
		return nil, nil
	})
	c := j.send("in", numbers(1, 2)...).commit()
	require.Equal(t, []string{`- {"n":1}`, `- {"n":2}`}, c.lines("out"))
	require.Empty(t, c.lines(deadLetters))
}

func TestOperatorMayPassAnInputColumnOn(t *testing.T) {
	j := startFunc(t, func(in, out *columnar.Batch) ([]columnar.RowError, error) {
		out.Columns[0] = in.Columns[0]
		return nil, nil
	})
	require.Equal(t, []string{`- {"n":1}`, `- {"n":2}`}, j.send("in", numbers(1)...).send("in", numbers(2)...).commit().lines("out"))
}

func TestOperatorThatBreaksItsContractStopsTheJob(t *testing.T) {
	for want, f := range map[string]operatorFunc{
		"gave other columns": func(_, out *columnar.Batch) ([]columnar.RowError, error) {
			out.Columns[0] = columnar.NewColumn(columnar.Type{Kind: columnar.String})
			return nil, nil
		},
		"rejected row 5 of 1": func(_, _ *columnar.Batch) ([]columnar.RowError, error) {
			return []columnar.RowError{{Row: 5, Err: errors.New("no")}}, nil
		},
	} {
		require.ErrorContains(t, startFunc(t, f).process("in", values("{}")...), `node "mine" `+want)
	}
}

func TestCancellationMakesNoBadRecords(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	j := startFunc(t, func(_, _ *columnar.Batch) ([]columnar.RowError, error) {
		cancel()
		return nil, errors.New("interrupted")
	})
	require.ErrorIs(t, j.Process(ctx, 0, values("{}")), context.Canceled)
	require.Zero(t, j.BufferedBytes())
}

// runningTotal panics in the method that panicsIn names.
type runningTotal struct {
	total    int64
	panicsIn *string
}

func (r *runningTotal) enter(method string) {
	if *r.panicsIn == method {
		panic("boom")
	}
}

func (r *runningTotal) Process(_ context.Context, in, out *columnar.Batch) ([]columnar.RowError, error) {
	r.enter("Process")
	for _, n := range in.Columns[0].Ints {
		r.total += n
		out.Columns[0].Ints = append(out.Columns[0].Ints, r.total)
	}
	return nil, nil
}

func (r *runningTotal) Snapshot() ([]byte, error) {
	r.enter("Snapshot")
	return strconv.AppendInt(nil, r.total, 10), nil
}

func (r *runningTotal) Restore(snapshot []byte) (err error) {
	r.enter("Restore")
	r.total, err = strconv.ParseInt(string(snapshot), 10, 64)
	return err
}

func TestStatefulOperator(t *testing.T) {
	var panicsIn string
	j := start(t, applying(t, func(int32) topology.BatchOperator { return &runningTotal{panicsIn: &panicsIn} }))
	j.send("in", numbers(100)...).commit()
	j.send("in", numbers(-99)...).commit()
	require.Empty(t, j.commit().State)
	j.send("in", numbers(50)...).mergeState()
	j.crash()
	j.seal(true)
	j.crash()
	require.Equal(t, []string{`- {"n":3}`}, j.send("in", numbers(2)...).commit().lines("out"))

	panicsIn = "Snapshot"
	_, err := j.send("in", "{}").Seal(t.Context(), exec.Sealing{Epoch: exchange.NoEpoch})
	require.ErrorContains(t, err, `snapshot of node "mine": panic: boom`)
	panicsIn = "Restore"
	require.ErrorContains(t, j.redeploy(j.plan), `loading node "mine": panic: boom`)
	panicsIn = "Process"
	j.crash()
	require.ErrorContains(t, j.process("in", values("{}")...), "state may be half changed")
}

func TestEveryPartitionsOperatorIsChecked(t *testing.T) {
	for want, other := range map[string]topology.BatchOperator{"must return an operator": nil, "always, or never": &runningTotal{}} {
		_, err := exec.Open(applying(t, func(partition int32) topology.BatchOperator {
			return []topology.BatchOperator{operatorFunc(nil), other}[partition]
		}), exec.Environment{Partition: 1})
		require.ErrorContains(t, err, want)
	}
}
