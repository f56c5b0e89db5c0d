# The count, sum and maximum of the price, by auction, of bids that are in any partition.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      columns: {auction: int64, price: int64}
  totals:
    from: bids
    aggregate:
      by: [auction]
      values: {bids: count(), total: sum(price), highest: max(price)}
  out:
    from: totals
    sink: {topic: JOB-out}
