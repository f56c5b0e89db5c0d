# The last bid of each bidder in each auction. An auction's bids share a partition, so their offsets are in order.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string, channel: string, url: string}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT DISTINCT ON (bidder, auction) * FROM bid ORDER BY bidder, auction, __offset DESC
  out:
    from: result
    sink: {topic: JOB-out}
