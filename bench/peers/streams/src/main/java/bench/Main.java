package bench;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Runs the jobs named on standard input one after another, so that later ones find a warm JVM. */
public final class Main {
  private Main() {}

  public static void main(String[] args) throws IOException {
    Thread.setDefaultUncaughtExceptionHandler((thread, cause) -> fail(cause));
    Settings settings = Settings.parse(args);
    // Jobs get a thread of their own, so that the end of input is seen while one runs.
    ExecutorService jobs = Executors.newSingleThreadExecutor();
    var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = commands.readLine()) != null; ) {
      Job job = Job.parse(line);
      jobs.execute(() -> {
        try {
          job.run(settings);
        } catch (Exception cause) {
          fail(cause);
        }
      });
    }
    System.exit(0);
  }

  static void fail(Throwable cause) {
    cause.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
