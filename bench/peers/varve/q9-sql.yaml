# Each auction with its winning bid.
name: JOB
nodes:
  auction:
    source:
      topic: INPUT-auction
      columns: {id: int64, itemName: string, description: string, initialBid: int64, reserve: int64, dateTime: int64, expires: int64, seller: int64, category: int64, extra: string}
      partitioned_by: [id]
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT DISTINCT ON (a.id) a.*, b.bidder, b.price, b.dateTime AS bid_time, b.extra AS bid_extra
      FROM auction a JOIN bid b ON a.id = b.auction AND b.dateTime BETWEEN a.dateTime AND a.expires
      ORDER BY a.id, b.price DESC, b.dateTime, b.extra
  out:
    from: result
    sink: {topic: JOB-out}
