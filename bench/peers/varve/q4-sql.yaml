# The average winning price in each category.
name: JOB
nodes:
  auction:
    source:
      topic: INPUT-auction
      columns: {id: int64, dateTime: int64, expires: int64, category: int64}
      partitioned_by: [id]
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, price: int64, dateTime: int64}
      partitioned_by: [auction]
  result:
    sql: |
      WITH won AS (
        SELECT a.category, max(b.price) AS price
        FROM auction a JOIN bid b ON a.id = b.auction AND b.dateTime BETWEEN a.dateTime AND a.expires
        GROUP BY a.id, a.category)
      SELECT category, sum(price)::bigint / count(*) AS average FROM won GROUP BY category
  out:
    from: result
    sink: {topic: JOB-out}
