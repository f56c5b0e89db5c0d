package bench;

import java.util.Comparator;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.TimestampedWindowStore;

/**
 * Nexmark q5: the auction with most bids in each hopping window. A hopping aggregate would update
 * five counts for each bid, so bids are counted in panes one hop long, and panes are summed only
 * when the record cache lets a count through.
 */
final class HotAuctions {
  private static final long HOP_MS = 2_000;
  private static final int PANES_PER_WINDOW = 5;
  private static final String PANES = "panes";

  public static final class Bid {
    public long auction;
  }

  private record Pane(long auction, long bids) {
    static final Pane NONE = new Pane(0, 0);
    static final Serde<Pane> SERDE =
        Binary.serde(p -> Binary.longs(p.auction, p.bids), in -> new Pane(in.getLong(), in.getLong()));
  }

  public record Row(long window_end, long auction, long num) {
    static final Comparator<Row> BEST_FIRST =
        Comparator.comparingLong(Row::num).reversed().thenComparingLong(Row::auction);
    static final Serde<Row> SERDE = Binary.serde(
        r -> Binary.longs(r.window_end, r.auction, r.num), in -> new Row(in.getLong(), in.getLong(), in.getLong()));
  }

  private HotAuctions() {}

  static void q5(Plan plan) {
    var counts = plan.read("bid", Bid.class)
        .groupByKey()
        .windowedBy(Plan.tumbling(HOP_MS))
        .aggregate(() -> Pane.NONE, (key, bid, pane) -> new Pane(bid.auction, pane.bids + 1),
            Plan.store(PANES, Serdes.ByteArray(), Pane.SERDE))
        .toStream()
        .processValues(SumPanes::new, PANES);
    // Counts only grow, so a stale one never beats the final one.
    plan.write(Leaders.of(plan, counts, Row::window_end, Row.BEST_FIRST, Row.SERDE), Serdes.Long(), Row.class);
  }

  /**
   * Gives each window that holds a pane its count up to that pane. An auction's bids are in time
   * order, so the last update of a window's last pane gives the whole count.
   */
  private static final class SumPanes extends ContextualFixedKeyProcessor<Windowed<byte[]>, Pane, Row> {
    @Override
    public void process(FixedKeyRecord<Windowed<byte[]>, Pane> update) {
      TimestampedWindowStore<byte[], Pane> panes = context().getStateStore(PANES);
      long bids = update.value().bids;
      for (int back = 0; back < PANES_PER_WINDOW; back++) {
        long start = update.key().window().start() - back * HOP_MS;
        var earlier = back == 0 ? null : panes.fetch(update.key().key(), start);
        if (earlier != null) {
          bids += earlier.value().bids;
        }
        context().forward(update.withValue(new Row(start + PANES_PER_WINDOW * HOP_MS, update.value().auction, bids)));
      }
    }
  }
}
