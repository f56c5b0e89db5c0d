package bench;

import bench.Projections.Bid;
import java.nio.ByteBuffer;
import java.util.Comparator;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Nexmark q7: the highest bid of each tumbling window. */
final class HighestBids {
  private static final long WINDOW_MS = 10_000;
  private static final Comparator<Bid> BEST_FIRST =
      (a, b) -> a.price != b.price ? Long.compare(b.price, a.price) : Long.compare(a.dateTime, b.dateTime);
  private static final Serde<Bid> SERDE = Binary.serde(
      bid -> Binary.longsAndText(bid.extra, bid.auction, bid.bidder, bid.price, bid.dateTime), HighestBids::read);

  public record Row(long window_end, long auction, long bidder, long price, long dateTime, String extra) {}

  private HighestBids() {}

  static void q7(Plan plan) {
    var rows = Leaders.of(plan, plan.read("bid", Bid.class), HighestBids::windowEnd, BEST_FIRST, SERDE)
        .mapValues((end, bid) -> new Row(end, bid.auction, bid.bidder, bid.price, bid.dateTime, bid.extra));
    plan.write(rows, Serdes.Long(), Row.class);
  }

  private static long windowEnd(Bid bid) {
    return (bid.dateTime / WINDOW_MS + 1) * WINDOW_MS;
  }

  private static Bid read(ByteBuffer in) {
    var bid = new Bid();
    bid.auction = in.getLong();
    bid.bidder = in.getLong();
    bid.price = in.getLong();
    bid.dateTime = in.getLong();
    bid.extra = Binary.readText(in);
    return bid;
  }
}
