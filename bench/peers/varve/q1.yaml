# Every bid, in another currency.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string}
      partitioned_by: [auction]
  converted:
    from: bids
    derive: {price: price * 0.908}
  out:
    from: converted
    sink: {topic: JOB-out}
