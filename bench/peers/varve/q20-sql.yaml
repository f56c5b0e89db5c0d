# Each bid with its auction, in one category.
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
      columns: {auction: int64, bidder: int64, price: int64, dateTime: int64, extra: string, channel: string, url: string}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT a.*, b.bidder, b.price, b.dateTime AS bid_time, b.extra AS bid_extra, b.channel, b.url
      FROM bid b JOIN auction a ON b.auction = a.id
      WHERE a.category = 10
  out:
    from: result
    sink: {topic: JOB-out}
