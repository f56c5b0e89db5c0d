# The highest bid in each tumbling window.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      event_time: {lateness: 0s}
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string}
      partitioned_by: [auction]
  highest:
    from: bids
    top: {n: 1, of: price, window: {tumble: 10s}}
  in-millis:
    from: highest
    derive: {window_end: unix_ms(window_end)}
  row:
    from: in-millis
    select: [window_end, auction, bidder, price, dateTime, extra]
  out:
    from: row
    sink: {topic: JOB-out, key: [window_end]}
