# The bids for a few auctions.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, price: int64}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT auction, price FROM bid WHERE auction % 123 = 0
  out:
    from: result
    sink: {topic: JOB-out}
