# Each bid with an id for its channel, which for a partner is in the URL.
name: JOB
nodes:
  bid:
    source:
      topic: INPUT-bid
      columns: {auction: int64, bidder: int64, price: int64, channel: string, url: string}
      partitioned_by: [auction]
  result:
    sql: |
      WITH named AS (
        SELECT auction, bidder, price, channel,
          CASE lower(channel) WHEN 'web' THEN '0' WHEN 'ios' THEN '1' WHEN 'android' THEN '2'
            ELSE substring(url FROM 'com/([a-m][^/]*)') END AS channel_id
        FROM bid)
      SELECT * FROM named WHERE channel_id IS NOT NULL
  out:
    from: result
    sink: {topic: JOB-out}
