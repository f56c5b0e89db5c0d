package bench;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.Stores;

/** A topology being built, with the names of the topics that it reads and writes. */
final class Plan {
  /** Over a backlog, tasks drift apart by as much event time as the backlog holds. */
  private static final Duration GRACE = Duration.ofDays(1);

  private final Job job;
  private final Settings settings;
  private final StreamsBuilder builder;
  private final List<String> inputs = new ArrayList<>();
  private final List<String> shuffles = new ArrayList<>();

  Plan(Job job, Settings settings, StreamsConfig config) {
    this.job = job;
    this.settings = settings;
    this.builder = new StreamsBuilder(new TopologyConfig(config));
  }

  static TimeWindows tumbling(long sizeMs) {
    return TimeWindows.ofSizeAndGrace(Duration.ofMillis(sizeMs), GRACE);
  }

  static <K, V, S extends StateStore> Materialized<K, V, S> store(String name, Serde<K> keys, Serde<V> values) {
    return Materialized.<K, V, S>as(name).withKeySerde(keys).withValueSerde(values);
  }

  /** Decodes the fields that the type declares. Keys stay bytes, which is what stores want. */
  <V> KStream<byte[], V> read(String kind, Class<V> type) {
    String topic = job.input() + "-" + kind;
    inputs.add(topic);
    return builder.stream(topic, Consumed.with(Serdes.ByteArray(), Json.serde(type)));
  }

  /** Repartitions by key, at most once in a plan. */
  <K, V> KStream<K, V> shuffle(KStream<K, V> stream, Serde<K> keys, Serde<V> values) {
    expectShuffle("shuffle-repartition");
    return stream.repartition(Repartitioned.with(keys, values).withName("shuffle"));
  }

  /** Names an internal topic whose records the job must finish. Each comes after those that feed it. */
  void expectShuffle(String name) {
    shuffles.add(job.id() + "-" + name);
  }

  <K, V> void write(KStream<K, V> rows, Serde<K> keys, Class<V> type) {
    rows.to(output(), Produced.with(keys, Json.serde(type)));
  }

  <V> void addStore(String name, Serde<V> values) {
    var supplier = settings.onHeap() ? Stores.inMemoryKeyValueStore(name) : Stores.persistentKeyValueStore(name);
    builder.addStateStore(Stores.keyValueStoreBuilder(supplier, Serdes.ByteArray(), values).withCachingEnabled());
  }

  Topology build() {
    return builder.build();
  }

  List<String> inputs() {
    return inputs;
  }

  List<String> shuffles() {
    return shuffles;
  }

  String output() {
    return job.id() + "-out";
  }
}
