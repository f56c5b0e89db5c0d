# Statistics by auction and day.
name: JOB
nodes:
  bids:
    source:
      topic: INPUT-bid
      columns: {auction: int64, price: int64, dateTime: timestamp(ms)}
      partitioned_by: [auction]
  dated:
    from: bids
    derive: {day: date(dateTime)}
  statistics:
    from: dated
    aggregate:
      by: [auction, day]
      values:
        total_bids: count()
        rank1_bids: count() where price < 10000
        rank2_bids: count() where price >= 10000 && price < 1000000
        rank3_bids: count() where price >= 1000000
        min_price: min(price)
        max_price: max(price)
        sum_price: sum(price)
  averaged:
    from: statistics
    derive: {avg_price: int(sum_price / total_bids)}
  out:
    from: averaged
    sink: {topic: JOB-out}
