# Each bidder's sessions.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      event_time: {lateness: 0s}
      columns: {auction: int64, bidder: int64}
      partitioned_by: [auction]
  sessions:
    from: bids
    aggregate: {by: [bidder], window: {session: 10s}, values: {bid_count: count()}}
  in-millis:
    from: sessions
    derive: {window_start: unix_ms(window_start), window_end: unix_ms(window_end)}
  out:
    from: in-millis
    sink: {topic: JOB-out, key: [bidder, window_start]}
