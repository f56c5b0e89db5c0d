# Each bidder's sessions.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      event_time: {lateness: 0s}
      columns: {auction: int64, bidder: int64}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT bidder, count(*) AS bid_count,
        (extract(epoch FROM window_start) * 1000)::bigint AS window_start, (extract(epoch FROM window_end) * 1000)::bigint AS window_end
      FROM session(bid, INTERVAL '10 seconds') s GROUP BY bidder, s.window_start, s.window_end
  out:
    from: result
    sink: {topic: JOB-out, key: [bidder, window_start]}
