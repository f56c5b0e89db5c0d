# Every bid, parsed and written again.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT * FROM bid
  out:
    from: result
    sink: {topic: JOB-out}
