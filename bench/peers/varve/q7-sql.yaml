# The highest bid in each tumbling window.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      event_time: {lateness: 0s}
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string}
      partitioned_by: [auction]
  result:
    sql: |
      WITH ranked AS (
        SELECT *, row_number() OVER (PARTITION BY window_end ORDER BY price DESC, dateTime) AS place
        FROM tumble(bid, INTERVAL '10 seconds'))
      SELECT (extract(epoch FROM window_end) * 1000)::bigint AS window_end, auction, bidder, price, dateTime, extra
      FROM ranked WHERE place = 1
  out:
    from: result
    sink: {topic: JOB-out, key: [window_end]}
