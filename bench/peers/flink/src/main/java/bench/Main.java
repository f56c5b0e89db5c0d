package bench;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.flink.runtime.minicluster.MiniCluster;

/** Runs the jobs named on standard input, one after another, on one Flink cluster in this process. */
public final class Main {
  private Main() {}

  public static void main(String[] args) {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> fail(failure));
    try {
      Settings settings = parse(args);
      BlockingQueue<String> commands = new LinkedBlockingQueue<>();
      new Thread(() -> readCommands(commands), "commands").start();
      MiniCluster cluster = new MiniCluster(settings.cluster());
      cluster.start();
      while (true) {
        Job.parse(commands.take()).execute(cluster, settings);
      }
    } catch (Exception failure) {
      fail(failure);
    }
  }

  private static Settings parse(String[] args) {
    if (args.length != 5 || !args[1].matches("(heap|rocksdb)(-uncached)?")) {
      throw new IllegalArgumentException("usage: bench.Main BROKERS (heap|rocksdb)[-uncached] DIR CORES COMMIT_MS");
    }
    return new Settings(args[0], args[1].startsWith("rocksdb"), !args[1].endsWith("-uncached"),
        Path.of(args[2]).toAbsolutePath(), Integer.parseInt(args[3]), Long.parseLong(args[4]));
  }

  /** Has a thread of its own, so that the end of the input ends the process in the middle of a job. */
  private static void readCommands(BlockingQueue<String> commands) {
    try (var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
      input.lines().forEach(commands::add);
    } catch (IOException failure) {
      fail(failure);
    }
    Runtime.getRuntime().halt(0);
  }

  private static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
