package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.TableJoined;

/** The workloads over change data. Tables hold their rows in binary, under the keys that they came with. */
final class Changes {
  public static final class Purchase {
    public long id;
    public long customer;
    public long price;
  }

  public static final class Customer {
    public String name;
    public String state;
  }

  public record Joined(long id, long price, String name, String state) {}

  public record Spending(long customer, long purchases, long total) {}

  private static final int ID = 0;
  private static final int CUSTOMER = 1;
  private static final int PRICE = 2;
  private static final int STATE_LETTERS = 2;
  private static final Serde<byte[]> BYTES = Serdes.ByteArray();

  private Changes() {}

  static void join(Plan plan) {
    var customers = plan.read("customer", Customer.class)
        .mapValues(c -> c == null ? null : c.state + c.name)
        .toTable(Plan.store("customers", BYTES, Serdes.String()));
    plan.expectShuffle("join-subscription-registration-topic");
    plan.expectShuffle("join-subscription-response-topic");
    KTable<byte[], Joined> joined = purchases(plan).join(
        customers,
        (long[] p) -> ("{\"id\":" + p[CUSTOMER] + "}").getBytes(UTF_8),
        (p, c) -> new Joined(p[ID], p[PRICE], c.substring(STATE_LETTERS), c.substring(0, STATE_LETTERS)),
        TableJoined.as("join"));
    plan.write(joined.toStream(), BYTES, Joined.class);
  }

  static void regroup(Plan plan) {
    plan.expectShuffle("shuffle-repartition");
    var rows = purchases(plan)
        .groupBy((key, p) -> KeyValue.pair(p[CUSTOMER], p[PRICE]), Grouped.with("shuffle", Serdes.Long(), Serdes.Long()))
        .aggregate(
            () -> new long[2],
            (customer, price, sofar) -> new long[] {sofar[0] + 1, sofar[1] + price},
            (customer, price, sofar) -> new long[] {sofar[0] - 1, sofar[1] - price},
            Plan.store("spending", Serdes.Long(), Binary.LONGS))
        .toStream()
        .mapValues((customer, sums) -> sums[0] == 0 ? null : new Spending(customer, sums[0], sums[1]));
    plan.write(rows, Serdes.Long(), Spending.class);
  }

  private static KTable<byte[], long[]> purchases(Plan plan) {
    return plan.read("purchase", Purchase.class)
        .mapValues(p -> p == null ? null : new long[] {p.id, p.customer, p.price})
        .toTable(Plan.store("purchases", BYTES, Binary.LONGS));
  }
}
