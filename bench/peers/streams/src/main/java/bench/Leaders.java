package bench;

import java.util.Comparator;
import java.util.TreeMap;
import java.util.function.ToLongFunction;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;

/**
 * Finds the best candidate of each window in two phases: a task passes on only those that beat all
 * it has seen, and a reduce after the shuffle picks among them. The first phase needs no store,
 * because to forget a leader only lets more candidates through.
 */
final class Leaders<K, V> implements Processor<K, V, Long, V> {
  private static final int WINDOWS_REMEMBERED = 256;

  private final ToLongFunction<V> window;
  private final Comparator<V> bestFirst;
  private final TreeMap<Long, V> leaders = new TreeMap<>();
  private ProcessorContext<Long, V> context;

  private Leaders(ToLongFunction<V> window, Comparator<V> bestFirst) {
    this.window = window;
    this.bestFirst = bestFirst;
  }

  static <K, V> KStream<Long, V> of(
      Plan plan, KStream<K, V> candidates, ToLongFunction<V> window, Comparator<V> bestFirst, Serde<V> serde) {
    KStream<Long, V> local = candidates.process(() -> new Leaders<K, V>(window, bestFirst));
    return plan.shuffle(local, Serdes.Long(), serde)
        .groupByKey()
        .reduce((a, b) -> bestFirst.compare(a, b) <= 0 ? a : b, Plan.store("leaders", Serdes.Long(), serde))
        .toStream();
  }

  @Override
  public void init(ProcessorContext<Long, V> context) {
    this.context = context;
    // A task starts again after an aborted transaction, and what it passed on in that one is lost.
    leaders.clear();
  }

  @Override
  public void process(Record<K, V> record) {
    V candidate = record.value();
    Long key = window.applyAsLong(candidate);
    V leader = leaders.get(key);
    if (leader != null && bestFirst.compare(leader, candidate) <= 0) {
      return;
    }
    leaders.put(key, candidate);
    if (leaders.size() > WINDOWS_REMEMBERED) {
      leaders.pollFirstEntry();
    }
    context.forward(record.withKey(key));
  }
}
