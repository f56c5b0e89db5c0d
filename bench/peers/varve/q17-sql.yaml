# Statistics by auction and day.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, price: int64, dateTime: timestamp(ms)}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT auction, dateTime::date AS day,
        count(*) AS total_bids,
        count(*) FILTER (WHERE price < 10000) AS rank1_bids,
        count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bids,
        count(*) FILTER (WHERE price >= 1000000) AS rank3_bids,
        min(price) AS min_price, max(price) AS max_price, sum(price)::bigint / count(*) AS avg_price, sum(price) AS sum_price
      FROM bid GROUP BY 1, 2
  out:
    from: result
    sink: {topic: JOB-out}
