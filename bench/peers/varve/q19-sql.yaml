# The ten highest bids for each auction.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string, channel: string, url: string}
      partitioned_by: [auction]
  result:
    sql: |
      WITH ranked AS (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, dateTime, extra) AS place FROM bid)
      SELECT * FROM ranked WHERE place <= 10
  out:
    from: result
    sink: {topic: JOB-out, key: [auction, place]}
