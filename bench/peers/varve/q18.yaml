# The last bid of each bidder in each auction.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, channel: string, url: string, dateTime: int64, extra: string}
      partitioned_by: [auction]
  latest:
    from: bids
    aggregate:
      by: [bidder, auction]
      values: {price: last(price), channel: last(channel), url: last(url), dateTime: last(dateTime), extra: last(extra)}
  out:
    from: latest
    sink: {topic: JOB-out}
