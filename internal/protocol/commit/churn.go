package commit

// churn counts what an ownership's commits have done to the rows that earlier ones stored.
type churn struct{ written, replaced int }

// add lets older commits fade, so that the end of a backfill is soon noticed.
func (c *churn) add(written, replaced int) {
	c.written, c.replaced = c.written*7/8+written, c.replaced*7/8+replaced
}

// isWorthMerging is false while a state does little but grow: a merge would rewrite it all to drop next to nothing.
func (o *Owner) isWorthMerging() bool {
	return o.flow != nil && (o.churn.replaced*4 >= o.churn.written || o.keeper.isLong())
}
