// Package demo tells Varve's story on real data, with real member processes,
// and checks every total that it shows.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/varve-stream/varve/internal/tools/demodata"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

// Run narrates the demo to out. Members are started as `binary run`. It fails
// if a total is wrong, and leaves no process or file behind. With stay, it returns only when ctx ends.
func Run(ctx context.Context, binary string, out io.Writer, stay bool) error {
	started := time.Now()
	flights, err := demodata.Flights()
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	overdue := time.AfterFunc(patience, func() { fail(fmt.Errorf("the demo did not finish in %s", patience)) })
	defer overdue.Stop()
	d := &demo{stage: stage{binary: binary, fail: fail}, out: out, flights: flights}
	defer d.close()
	if err := d.open(ctx); err != nil {
		return err
	}
	d.say("Varve demo: running totals per airline, over the %s flights out of New York in January 2013.", grouped(len(flights)))
	d.say("Data: nycflights13, by Hadley Wickham (CC0). The broker is embedded; each member is a process of its own.")
	for _, scene := range []func(context.Context) error{d.count, d.scale, d.crash, d.restore} {
		if err := scene(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
	d.say("The totals agree with a direct computation. After a new member, a crash and a restore, every flight counts once (%.0f s).", time.Since(started).Seconds())
	overdue.Stop()
	if !stay {
		d.say("To keep the job up and look at its dashboard, run the demo with --stay.")
		return nil
	}
	return d.stay(ctx)
}

// stay sends the flights again and again, slowly, so that the dashboard has something to show.
func (d *demo) stay(ctx context.Context) error {
	d.say("\nThe dashboard is at %s. The flights are now sent again, 100 a second. Press Ctrl-C to stop.", d.b.url)
	const step = 10
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for at := 0; ctx.Err() == nil; at = (at + step) % (len(d.flights) - step) {
		if err := d.send(ctx, d.flights[at:at+step]); err != nil {
			d.fail(err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

type demo struct {
	stage
	out     io.Writer
	flights []demodata.Flight
	// sent is the number of flights in the topic.
	sent int
	a, b *member
	// first is the epoch that holds the first third of the flights.
	first runner.Epoch
}

func (d *demo) say(format string, args ...any) {
	if _, err := fmt.Fprintf(d.out, format+"\n", args...); err != nil {
		d.fail(err)
	}
}

func (d *demo) count(ctx context.Context) (err error) {
	d.say("\n1. Count. Load a third of the flights into %d partitions, and start member A.", partitions)
	if err := d.sendUpTo(ctx, len(d.flights)/3); err != nil {
		return err
	}
	if d.a, err = d.startMember(ctx, "A"); err != nil {
		return err
	}
	if _, err := d.a.awaitLoads(ctx, partitions); err != nil {
		return err
	}
	if err := d.showTotals(ctx); err != nil {
		return err
	}
	d.first, err = d.cut(ctx)
	return err
}

func (d *demo) scale(ctx context.Context) (err error) {
	d.say("\n2. Scale. Start member B. Half the partitions move to it, and their state goes with them.")
	if d.b, err = d.startMember(ctx, "B"); err != nil {
		return err
	}
	if err := d.showMoves(ctx, d.a, d.b); err != nil {
		return err
	}
	d.say("   B's dashboard is at %s.", d.b.url)
	d.say("   Load the second third. Both members work on it.")
	if err := d.sendUpTo(ctx, 2*len(d.flights)/3); err != nil {
		return err
	}
	_, err = d.cut(ctx)
	return err
}

func (d *demo) crash(ctx context.Context) error {
	d.say("\n3. Crash. Load the rest, and kill member A with SIGKILL as it arrives.")
	if err := d.sendUpTo(ctx, (d.sent+len(d.flights))/2); err != nil {
		return err
	}
	d.a.kill()
	if err := d.sendUpTo(ctx, len(d.flights)); err != nil {
		return err
	}
	d.say("   A saved nothing on its way out. When its %s session ends, B goes on from A's last commit.", sessionTimeout)
	if err := d.showMoves(ctx, d.a, d.b); err != nil {
		return err
	}
	_, err := d.cut(ctx)
	return err
}

func (d *demo) restore(ctx context.Context) error {
	d.say("\n4. Restore. Take the running job back to epoch %d.", d.first.Epoch)
	restored, err := d.group.RestoreToEpoch(ctx, d.first.Epoch)
	if err != nil {
		return err
	}
	back := sum(restored.Epoch.Offsets)
	d.say("   The state went back from %s flights to %s. B replays the other %s.", grouped(sum(restored.Before)), grouped(back), grouped(d.sent-back))
	if err := d.showTotals(ctx); err != nil {
		return err
	}
	published, err := d.readOutput(ctx)
	if err != nil {
		return err
	}
	return published.check("the output topic", d.flights)
}

func (d *demo) sendUpTo(ctx context.Context, end int) error {
	flights := d.flights[d.sent:end]
	d.sent = end
	return d.send(ctx, flights)
}

// showMoves waits until a member has taken over half the partitions.
func (d *demo) showMoves(ctx context.Context, from, to *member) error {
	loads, err := to.awaitLoads(ctx, partitions/2)
	for _, load := range loads {
		d.say("   partition %d: %s -> %s, with the totals of %s flights", load.Partition, from.name, to.name, grouped(int(load.Offsets[inputTopic])))
	}
	return err
}

// cut takes an epoch once the job has caught up, and checks what it holds.
func (d *demo) cut(ctx context.Context) (epoch runner.Epoch, err error) {
	if err := d.awaitCommitted(ctx, d.sent); err != nil {
		return epoch, err
	}
	if epoch, err = d.group.Cut(ctx); err != nil {
		return epoch, err
	}
	held, err := d.readState(ctx, epoch.Epoch)
	if err != nil {
		return epoch, err
	}
	if err := held.check(fmt.Sprintf("epoch %d", epoch.Epoch), d.flights[:d.sent]); err != nil {
		return epoch, err
	}
	d.say("   Took epoch %d. It holds exactly the first %s flights.", epoch.Epoch, grouped(d.sent))
	return epoch, nil
}

// showTotals prints the live state once the job has caught up, and checks it.
func (d *demo) showTotals(ctx context.Context) error {
	if err := d.awaitCommitted(ctx, d.sent); err != nil {
		return err
	}
	live, err := d.readState(ctx, statestore.LiveEpoch)
	if err != nil {
		return err
	}
	d.say("\n%s", live.table())
	return live.check("the job's state", d.flights[:d.sent])
}
