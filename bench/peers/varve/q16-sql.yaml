# Bids, bidders and auctions by channel and day.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, dateTime: timestamp(ms), channel: string}
      partitioned_by: [auction]
  result:
    sql: |
      SELECT channel, dateTime::date AS day, to_char(max(dateTime), 'HH24:MI') AS minute,
        count(*) AS total_bids,
        count(*) FILTER (WHERE price < 10000) AS rank1_bids,
        count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bids,
        count(*) FILTER (WHERE price >= 1000000) AS rank3_bids,
        count(DISTINCT bidder) AS total_bidders,
        count(DISTINCT bidder) FILTER (WHERE price < 10000) AS rank1_bidders,
        count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bidders,
        count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS rank3_bidders,
        count(DISTINCT auction) AS total_auctions,
        count(DISTINCT auction) FILTER (WHERE price < 10000) AS rank1_auctions,
        count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_auctions,
        count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS rank3_auctions
      FROM bid GROUP BY 1, 2
  out:
    from: result
    sink: {topic: JOB-out}
