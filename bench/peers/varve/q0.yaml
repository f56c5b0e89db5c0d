# Every bid, parsed and written again.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string}
      partitioned_by: [auction]
  out:
    from: bids
    sink: {topic: JOB-out}
