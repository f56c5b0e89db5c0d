# The auction with most bids in each hopping window. Of several, the lowest id wins.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      event_time: {lateness: 0s}
      columns: {auction: int64}
      partitioned_by: [auction]
  result:
    sql: |
      WITH counts AS (
        SELECT window_end, auction, count(*) AS num
        FROM hop(bid, INTERVAL '10 seconds', INTERVAL '2 seconds') GROUP BY window_end, auction),
      ranked AS (SELECT *, row_number() OVER (PARTITION BY window_end ORDER BY num DESC, auction) AS place FROM counts)
      SELECT (extract(epoch FROM window_end) * 1000)::bigint AS window_end, auction, num FROM ranked WHERE place = 1
  out:
    from: result
    sink: {topic: JOB-out, key: [window_end]}
