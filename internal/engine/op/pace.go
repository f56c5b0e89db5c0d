package op

// Pace bounds an operator's work, so that commits and handovers never wait long.
type Pace interface {
	// Step lets do take up to some number of rows, and learns from how long that was.
	Step(do func(most int) (rows int, err error)) error
	// MustYield reports that the call has used its time. It is false until one step has been taken.
	MustYield() bool
	// IsPaced reports that the node's rows reach a user's code, so that any may be slow.
	IsPaced() bool
	// ExpandAll is an Expander's Push. What there is no room for waits for later steps, and is stored with the commit.
	ExpandAll(in *Batch) error
	// ExpandInput is ExpandAll for a node with several inputs. What waits keeps its order across them.
	ExpandInput(input int, in *Batch) error
}

// InSteps calls do until it is done, or the partition must yield.
func (c *Context) InSteps(do func(most int) (rows int, done bool, err error)) (done bool, err error) {
	for !done && err == nil && !c.MustYield() {
		err = c.Step(func(most int) (rows int, err error) {
			rows, done, err = do(most)
			return rows, err
		})
	}
	return done && err == nil, err
}

// WorkThrough takes ids from the front of a queue, and reports whether it has emptied it.
func (c *Context) WorkThrough(queue *[]int32, do func(ids []int32) error) (done bool, err error) {
	whole := *queue
	if len(whole) == 0 {
		return true, nil
	}
	done, err = c.InSteps(func(most int) (int, bool, error) {
		ids := (*queue)[:min(most, len(*queue))]
		*queue = (*queue)[len(ids):]
		return len(ids), len(*queue) == 0, do(ids)
	})
	if done {
		*queue = whole[:0]
	}
	return done, err
}
