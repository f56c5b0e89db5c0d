package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/testrig/faults"
)

func (t *trial) cut(random *rand.Rand) (string, error) {
	declared := random.IntN(2) == 0
	return t.callUntilDone(random, "cut", func() *call {
		if declared {
			declared = false // members that were past these offsets may be past the next too
			return &call{CutAt: t.load.beyond(100 + random.Int64N(150))}
		}
		return &call{}
	})
}

func (t *trial) restore(random *rand.Rand) (string, error) {
	return t.callUntilDone(random, "restore", func() *call {
		// Going back as far as retention does makes the restore race with collection.
		epochs, reach := t.auditor.epochs(), oneOf(random, 3, 3, keptEpochs)
		epochs = slices.DeleteFunc(epochs, func(epoch int64) bool { return epoch < t.oldestRestorable })
		return &call{Restore: new(oneOf(random, epochs[max(0, len(epochs)-reach):]...))}
	})
}

// callUntilDone starts callers until one succeeds or is killed. Other faults may
// well make one fail, but not for ever.
func (t *trial) callUntilDone(random *rand.Rand, name string, next func() *call) (variant string, err error) {
	doomed, linger := random.IntN(3) == 0, oneOf(random, 0, upTo(random, 400*time.Millisecond))
	err = retry(t.ctx, "a "+name+" to succeed", func(ctx context.Context) error {
		call := next()
		caller, err := t.spawn(name, call)
		if err != nil {
			return err
		}
		defer caller.kill()
		// A caller's first write is its request.
		var requested order
		if doomed {
			requested = caller.send(order{Action: holdRequest, Key: kmsg.Produce, When: faults.BeforeReply})
		}
		caller.send(order{Action: begin})
		if err := await(ctx, caller.name, func() bool { return caller.hasExited() || caller.hasLanded(requested) }); err != nil {
			return err
		}
		switch {
		case !caller.hasExited():
			if variant = "caller killed"; linger > 0 {
				caller.release(requested)
			}
			t.log.Printf("killing %s in %v", caller.name, linger)
			return sleep(ctx, linger)
		case caller.exitErr != nil:
			t.log.Printf("%s failed: %s", caller.name, caller.lastWords())
			return errors.New(caller.lastWords())
		case call.CutAt != nil:
			variant = "finished at given offsets"
		default:
			variant = "finished"
		}
		return nil
	})
	return variant, err
}
