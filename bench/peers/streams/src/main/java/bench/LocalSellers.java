package bench;

import java.util.Arrays;
import java.util.Set;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Nexmark q3: auctions joined with their sellers. Either may come first, by any time, which fits
 * neither a stream-table nor a windowed join, so two processors share a store for each side.
 */
final class LocalSellers {
  private static final Set<String> STATES = Set.of("OR", "ID", "CA");
  private static final String SELLERS = "sellers";
  private static final String WAITING = "waiting";

  public static final class Person {
    public String name;
    public String city;
    public String state;
  }

  public static final class Auction {
    public long id;
    public long seller;
    public long category;
  }

  private record Seller(String name, String city, String state) {
    static final Serde<Seller> SERDE = Binary.serde(
        s -> Binary.longsAndText(s.name + s.city + s.state, s.name.length(), s.name.length() + s.city.length()),
        in -> {
          int city = (int) in.getLong();
          int state = (int) in.getLong();
          String text = Binary.readText(in);
          return new Seller(text.substring(0, city), text.substring(city, state), text.substring(state));
        });

    Row selling(long auction) {
      return new Row(name, city, state, auction);
    }
  }

  public record Row(String name, String city, String state, long id) {}

  private LocalSellers() {}

  static void q3(Plan plan) {
    plan.addStore(SELLERS, Seller.SERDE);
    plan.addStore(WAITING, Binary.LONGS);
    var bySeller = plan.read("auction", Auction.class)
        .filter((key, auction) -> auction.category == 10)
        .map((key, auction) -> KeyValue.pair(Binary.decimal(auction.seller), auction.id));
    var sellerFirst = plan.shuffle(bySeller, Serdes.ByteArray(), Serdes.Long())
        .processValues(OnAuction::new, SELLERS, WAITING);
    var auctionFirst = plan.read("person", Person.class)
        .filter((key, person) -> STATES.contains(person.state))
        .processValues(OnPerson::new, SELLERS, WAITING);
    plan.write(sellerFirst.merge(auctionFirst), Serdes.ByteArray(), Row.class);
  }

  private abstract static class Side<V> extends ContextualFixedKeyProcessor<byte[], V, Row> {
    KeyValueStore<byte[], Seller> sellers;
    KeyValueStore<byte[], long[]> waiting;

    @Override
    public void init(FixedKeyProcessorContext<byte[], Row> context) {
      super.init(context);
      sellers = context.getStateStore(SELLERS);
      waiting = context.getStateStore(WAITING);
    }
  }

  private static final class OnAuction extends Side<Long> {
    @Override
    public void process(FixedKeyRecord<byte[], Long> auction) {
      Seller seller = sellers.get(auction.key());
      if (seller != null) {
        context().forward(auction.withValue(seller.selling(auction.value())));
        return;
      }
      long[] ids = waiting.get(auction.key());
      ids = ids == null ? new long[1] : Arrays.copyOf(ids, ids.length + 1);
      ids[ids.length - 1] = auction.value();
      waiting.put(auction.key(), ids);
    }
  }

  private static final class OnPerson extends Side<Person> {
    @Override
    public void process(FixedKeyRecord<byte[], Person> person) {
      var seller = new Seller(person.value().name, person.value().city, person.value().state);
      sellers.put(person.key(), seller);
      long[] ids = waiting.get(person.key());
      if (ids == null) {
        return;
      }
      waiting.put(person.key(), null);
      for (long id : ids) {
        context().forward(person.withValue(seller.selling(id)));
      }
    }
  }
}
