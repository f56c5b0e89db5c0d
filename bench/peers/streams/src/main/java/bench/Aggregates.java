package bench;

import bench.Projections.Price;
import java.time.LocalDate;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;

/** Aggregates by auction. Bids that are keyed that way already are not repartitioned. */
final class Aggregates {
  private static final long DAY_MS = 86_400_000;

  public record Totals(long auction, long bids, long total, long highest) {
    static final Totals NONE = new Totals(0, 0, 0, Long.MIN_VALUE);
    static final Serde<Totals> SERDE = Binary.serde(
        t -> Binary.longs(t.auction, t.bids, t.total, t.highest),
        in -> new Totals(in.getLong(), in.getLong(), in.getLong(), in.getLong()));

    Totals add(long id, long price) {
      return new Totals(id, bids + 1, total + price, Math.max(highest, price));
    }
  }

  private record Prices(long auction, long low, long middle, long high, long min, long max, long sum) {
    static final Prices NONE = new Prices(0, 0, 0, 0, Long.MAX_VALUE, Long.MIN_VALUE, 0);
    static final Serde<Prices> SERDE = Binary.serde(
        p -> Binary.longs(p.auction, p.low, p.middle, p.high, p.min, p.max, p.sum),
        in -> new Prices(
            in.getLong(), in.getLong(), in.getLong(), in.getLong(), in.getLong(), in.getLong(), in.getLong()));

    Prices add(Price bid) {
      long price = bid.price;
      return new Prices(
          bid.auction,
          low + (price < 10_000 ? 1 : 0),
          middle + (price >= 10_000 && price < 1_000_000 ? 1 : 0),
          high + (price >= 1_000_000 ? 1 : 0),
          Math.min(min, price), Math.max(max, price), sum + price);
    }

    DayRow on(String day) {
      long bids = low + middle + high;
      return new DayRow(auction, day, bids, low, middle, high, min, max, Math.floorDiv(sum, bids), sum);
    }
  }

  public record DayRow(
      long auction, String day, long total_bids, long rank1_bids, long rank2_bids, long rank3_bids,
      long min_price, long max_price, long avg_price, long sum_price) {}

  private Aggregates() {}

  static void totals(Plan plan) {
    var totals = plan.read("bid", Price.class)
        .groupByKey()
        .aggregate(() -> Totals.NONE, (key, bid, sofar) -> sofar.add(bid.auction, bid.price),
            Plan.store("totals", Serdes.ByteArray(), Totals.SERDE));
    plan.write(totals.toStream(), Serdes.ByteArray(), Totals.class);
  }

  /** Only the price crosses the repartition topic, in binary, under its auction. */
  static void shuffledTotals(Plan plan) {
    var prices = plan.read("bid", Price.class).map((key, bid) -> KeyValue.pair(bid.auction, bid.price));
    var totals = plan.shuffle(prices, Serdes.Long(), Serdes.Long())
        .groupByKey()
        .aggregate(() -> Totals.NONE, (auction, price, sofar) -> sofar.add(auction, price),
            Plan.store("totals", Serdes.Long(), Totals.SERDE));
    plan.write(totals.toStream(), Serdes.Long(), Totals.class);
  }

  static void q17(Plan plan) {
    var rows = plan.read("bid", Price.class)
        .groupByKey()
        .windowedBy(Plan.tumbling(DAY_MS))
        .aggregate(() -> Prices.NONE, (key, bid, sofar) -> sofar.add(bid),
            Plan.store("prices", Serdes.ByteArray(), Prices.SERDE))
        .toStream()
        .map((key, prices) -> {
          String day = LocalDate.ofEpochDay(key.window().start() / DAY_MS).toString();
          return KeyValue.pair(prices.auction + "/" + day, prices.on(day));
        });
    plan.write(rows, Serdes.String(), DayRow.class);
  }
}
