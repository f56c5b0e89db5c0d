package bench;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers.RocksDBDslStoreSuppliers;

/** The command line, and the configuration of Kafka Streams that follows from it. */
record Settings(String brokers, boolean onHeap, boolean cached, Path scratch, int cores, int commitMs) {
  static Settings parse(String[] args) {
    if (args.length != 5 || !args[1].matches("(heap|rocksdb)(-uncached)?")) {
      throw new IllegalArgumentException("usage: bench.Main BROKERS (heap|rocksdb)[-uncached] DIR CORES COMMIT_MS");
    }
    // Where keys seldom repeat within a commit, the record cache costs more than it saves.
    boolean cached = !args[1].endsWith("-uncached");
    return new Settings(
        args[0], args[1].startsWith("heap"), cached, Path.of(args[2]),
        Integer.parseInt(args[3]), Integer.parseInt(args[4]));
  }

  Map<String, Object> forAdmin() {
    return Map.of("bootstrap.servers", brokers);
  }

  Map<String, Object> forJob(Job job) {
    var config = new HashMap<String, Object>(forAdmin());
    config.put("application.id", job.id());
    config.put("processing.guarantee", "exactly_once_v2");
    config.put("commit.interval.ms", commitMs);
    config.put("replication.factor", 1);
    config.put("num.stream.threads", cores);
    config.put("enable.metrics.push", false);
    // No query depends on the order between topics, so none need wait for an empty one.
    config.put("max.task.idle.ms", -1);

    config.put("state.dir", scratch.resolve("local").toString());
    config.put("dsl.store.suppliers.class", onHeap ? InMemoryDslStoreSuppliers.class : RocksDBDslStoreSuppliers.class);
    config.put("rocksdb.config.setter", RocksTuning.class);
    // The cache counts little more than keys and values, so small entries take far more heap than this.
    config.put("statestore.cache.max.bytes", cached ? Runtime.getRuntime().maxMemory() / 8 : 0);

    config.put("consumer.auto.offset.reset", "earliest");
    config.put("consumer.session.timeout.ms", 6000);
    config.put("consumer.heartbeat.interval.ms", 1000);
    config.put("consumer.receive.buffer.bytes", 1 << 20);
    config.put("restore.consumer.max.poll.records", 10_000);

    config.put("producer.compression.type", "snappy");
    config.put("producer.batch.size", 256 << 10);
    config.put("producer.send.buffer.bytes", 1 << 20);
    // Recovery waits out the dead process's transaction, so jobs that may be killed keep the default.
    if (!job.follows()) {
      config.put("producer.transaction.timeout.ms", 60_000);
    }
    return config;
  }
}
