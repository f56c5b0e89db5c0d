# Every bid, in another currency.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT auction, bidder, 0.908 * price AS price, dateTime, extra FROM bid
  out:
    from: result
    sink: {topic: JOB-out}
