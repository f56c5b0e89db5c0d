package bench;

import java.math.BigDecimal;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;

/** The queries that need no store. */
final class Projections {
  private static final BigDecimal EUROS_PER_DOLLAR = new BigDecimal("0.908");

  public static class Bid {
    public long auction;
    public long bidder;
    public long price;
    public long dateTime;
    public String extra;
  }

  public static final class WholeBid extends Bid {
    public String channel;
    public String url;
  }

  public static final class Price {
    public long auction;
    public long price;
  }

  public record EuroBid(long auction, long bidder, BigDecimal price, long dateTime, String extra) {
    static EuroBid of(Bid bid) {
      BigDecimal euros = EUROS_PER_DOLLAR.multiply(BigDecimal.valueOf(bid.price));
      return new EuroBid(bid.auction, bid.bidder, euros, bid.dateTime, bid.extra);
    }
  }

  private Projections() {}

  static void q0(Plan plan) {
    plan.write(plan.read("bid", Bid.class), Serdes.ByteArray(), Bid.class);
  }

  static void q1(Plan plan) {
    plan.write(plan.read("bid", Bid.class).mapValues(EuroBid::of), Serdes.ByteArray(), EuroBid.class);
  }

  static void q2(Plan plan) {
    var chosen = plan.read("bid", Price.class).filter((key, bid) -> bid.auction % 123 == 0);
    plan.write(chosen, Serdes.ByteArray(), Price.class);
  }

  /**
   * An auction's bids come from one partition in time order, so the last one written under a key is
   * the latest. The output topic is the table, and a store would only repeat it.
   */
  static void q18(Plan plan) {
    var keyed = plan.read("bid", WholeBid.class)
        .map((key, bid) -> KeyValue.pair(bid.bidder + "/" + bid.auction, bid));
    plan.write(keyed, Serdes.String(), WholeBid.class);
  }
}
