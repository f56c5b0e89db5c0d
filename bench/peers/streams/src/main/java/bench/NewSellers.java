package bench;

import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;

/** Nexmark q8: persons who opened an auction in the window in which they joined. */
final class NewSellers {
  private static final long WINDOW_MS = 10_000;
  /** An auction counts only by its key and timestamp, but a null value would be skipped. */
  private static final byte[] OPENED = {};

  public static final class Person {
    public long id;
    public String name;
  }

  public static final class Auction {
    public long seller;
  }

  private record Seen(long persons, long auctions, long id, String name) {
    static final Seen NONE = new Seen(0, 0, 0, "");
    static final Serde<Seen> SERDE = Binary.serde(
        s -> Binary.longsAndText(s.name, s.persons, s.auctions, s.id),
        in -> new Seen(in.getLong(), in.getLong(), in.getLong(), Binary.readText(in)));
  }

  public record Row(long id, String name, long window_start) {}

  private NewSellers() {}

  static void q8(Plan plan) {
    var bySeller = plan.read("auction", Auction.class)
        .map((key, auction) -> KeyValue.pair(Binary.decimal(auction.seller), OPENED));
    var auctions = plan.shuffle(bySeller, Serdes.ByteArray(), Serdes.ByteArray()).groupByKey();
    var rows = plan.read("person", Person.class)
        .groupByKey()
        .<Seen>cogroup((key, person, s) -> new Seen(s.persons + 1, s.auctions, person.id, person.name))
        .cogroup(auctions, (key, opened, s) -> new Seen(s.persons, s.auctions + 1, s.id, s.name))
        .windowedBy(Plan.tumbling(WINDOW_MS))
        .aggregate(() -> Seen.NONE, Plan.store("seen", Serdes.ByteArray(), Seen.SERDE))
        .toStream()
        .filter((key, seen) -> seen.persons > 0 && seen.auctions > 0)
        .map((key, seen) -> {
          long start = key.window().start();
          return KeyValue.pair(seen.id + "/" + start, new Row(seen.id, seen.name, start));
        });
    plan.write(rows, Serdes.String(), Row.class);
  }
}
