# The bids for a few auctions.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      columns: {auction: int64, price: int64}
      partitioned_by: [auction]
  chosen:
    from: bids
    filter: auction % 123 == 0
  out:
    from: chosen
    sink: {topic: JOB-out}
