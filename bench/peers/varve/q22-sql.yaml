# Each bid with three parts of its URL.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, channel: string, url: string}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT auction, bidder, price, channel, split_part(url, '/', 3) AS dir1, split_part(url, '/', 4) AS dir2, split_part(url, '/', 5) AS dir3
      FROM bid
  out:
    from: result
    sink: {topic: JOB-out}
