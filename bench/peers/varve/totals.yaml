# The count, sum and maximum of the price, by auction.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      columns: {auction: int64, price: int64}
      partitioned_by: [auction]
  totals:
    from: bids
    aggregate:
      by: [auction]
      values: {bids: count(), total: sum(price), highest: max(price)}
  out:
    from: totals
    sink: {topic: JOB-out}
