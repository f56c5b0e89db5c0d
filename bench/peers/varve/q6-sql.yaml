# The average winning price of each seller's last ten auctions.
name: JOB
nodes:
  auction:
    source:
      topic: INPUT-auction
      columns: {id: int64, dateTime: int64, expires: int64, seller: int64}
      partitioned_by: [id]
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, price: int64, dateTime: int64}
      partitioned_by: [auction]
  result:
    sql: |
      WITH won AS (
        SELECT a.id, a.seller, a.expires, max(b.price) AS price
        FROM auction a JOIN bid b ON a.id = b.auction AND b.dateTime BETWEEN a.dateTime AND a.expires
        GROUP BY a.id, a.seller, a.expires),
      ranked AS (SELECT *, row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS place FROM won)
      SELECT seller, sum(price)::bigint / count(*) AS average FROM ranked WHERE place <= 10 GROUP BY seller
  out:
    from: result
    sink: {topic: JOB-out}
