# The auction with most bids in each hopping window. Of several, the lowest id wins.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      event_time: {lateness: 0s}
      columns: {auction: int64}
      partitioned_by: [auction]
  counts:
    from: bids
    aggregate: {by: [auction], window: {size: 10s, every: 2s}, values: {num: count()}}
  scored:
    from: counts
    derive: {score: num * 4294967296 - auction}
  candidates:
    from: scored
    select: [auction, num, score]
  hottest:
    from: candidates
    top: {n: 1, of: score, window: {tumble: 2s}}
  in-millis:
    from: hottest
    derive: {window_end: unix_ms(window_end)}
  row:
    from: in-millis
    select: [window_end, auction, num]
  out:
    from: row
    sink: {topic: JOB-out, key: [window_end]}
