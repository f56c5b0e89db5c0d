# Dear bids in another currency, with their time of day and a count of letters.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string}
      partitioned_by: [auction]
  result:
    sql: |
      WITH converted AS (
        SELECT auction, bidder, 0.908 * price AS price, dateTime, extra, extract(hour FROM to_timestamp(dateTime / 1000)) AS hour FROM bid)
      SELECT auction, bidder, price, dateTime, extra,
        CASE WHEN hour BETWEEN 8 AND 18 THEN 'day' WHEN hour <= 6 OR hour >= 20 THEN 'night' ELSE 'other' END AS time_of_day,
        length(extra) - length(replace(extra, 'c', '')) AS c_counts
      FROM converted WHERE price > 1000000 AND price < 50000000
  out:
    from: result
    sink: {topic: JOB-out}
