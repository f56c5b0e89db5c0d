package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;

/** Flink's configuration, for the cluster and for each job. */
record Settings(String brokers, boolean rocksdb, boolean miniBatch, Path dir, int cores, long commitMs) {
  private static final String LOOPBACK = "127.0.0.1";
  private static final String CHECKPOINT_PREFIX = "chk-";

  MiniClusterConfiguration cluster() throws IOException {
    Path local = Files.createDirectories(dir.resolve("local"));
    var options = new Configuration();
    options.setString("jobmanager.bind-host", LOOPBACK);
    options.setString("taskmanager.bind-host", LOOPBACK);
    options.setString("rest.address", LOOPBACK);
    options.setString("rest.bind-address", LOOPBACK);
    options.setString("rest.bind-port", "0");
    options.setString("web.submit.enable", "false");
    options.setString("web.tmpdir", local.toString());
    options.setString("io.tmp.dirs", local.toString());
    // Off the heap, and taken as needed: RocksDB's caches and the buffers of window operators.
    long managed = Runtime.getRuntime().maxMemory() / 2;
    options.setString("taskmanager.memory.managed.size", managed + "b");
    // A long collection of a large heap must not pass for a lost task manager.
    options.setString("heartbeat.timeout", "10 min");
    options.setString("pekko.ask.timeout", "10 min");
    return new MiniClusterConfiguration.Builder()
        .setConfiguration(options)
        .setCommonBindAddress(LOOPBACK)
        .setNumTaskManagers(1)
        .setNumSlotsPerTaskManager(cores)
        .build();
  }

  Configuration job(String name, Query query) throws IOException {
    var options = new Configuration();
    options.setString("parallelism.default", Integer.toString(cores));
    options.setString("pipeline.object-reuse", "true");
    options.setString("restart-strategy.type", "none");
    options.setString("table.local-time-zone", "UTC");
    options.setString("execution.checkpointing.mode", "EXACTLY_ONCE");
    options.setString("execution.checkpointing.interval", commitMs + " ms");
    options.setString("execution.checkpointing.dir", checkpoints(name).toUri().toString());
    options.setString("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
    options.setString("state.backend.type", rocksdb ? "rocksdb" : "hashmap");
    if (rocksdb) {
      options.setString("execution.checkpointing.incremental", "true");
      options.setString("state.backend.rocksdb.use-bloom-filter", "true");
      options.setString("state.backend.rocksdb.timer-service.factory", "HEAP");
    }
    lastCheckpoint(name).ifPresent(checkpoint -> {
      options.setString("execution.state-recovery.path", checkpoint.toUri().toString());
      // Unless it is claimed, the next checkpoint has to be a full one.
      options.setString("execution.state-recovery.claim-mode", "CLAIM");
    });
    query.options().forEach(options::setString);
    // Where keys seldom repeat between checkpoints, a mini-batch costs more than it saves.
    if (!miniBatch) {
      options.setString("table.exec.mini-batch.enabled", "false");
    }
    return options;
  }

  Path checkpoints(String name) {
    return dir.resolve("durable").resolve(name);
  }

  /** Checkpoints lie in RUN/chk-N, with N rising across runs. One is complete when it has its _metadata. */
  private Optional<Path> lastCheckpoint(String name) throws IOException {
    try (Stream<Path> files = Files.walk(Files.createDirectories(checkpoints(name)), 3)) {
      return files.filter(file -> file.endsWith("_metadata"))
          .map(Path::getParent)
          .max(Comparator.comparingLong(Settings::checkpointNumber));
    }
  }

  private static long checkpointNumber(Path checkpoint) {
    return Long.parseLong(checkpoint.getFileName().toString().substring(CHECKPOINT_PREFIX.length()));
  }
}
