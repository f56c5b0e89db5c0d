package bench;

import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;

/** One command of the harness, and the lines that answer it. */
record Job(boolean follows, String workload, String id, String input) {
  static Job parse(String line) {
    String[] words = line.trim().split(" +");
    if (words.length != 4 || !words[0].matches("run|follow")) {
      throw new IllegalArgumentException("got '" + line + "'; want: run|follow WORKLOAD JOB IN");
    }
    return new Job(words[0].equals("follow"), words[1], words[2], words[3]);
  }

  void run(Settings settings) throws ExecutionException, InterruptedException {
    var started = new CountDownLatch(1);
    Map<String, Object> config = settings.forJob(this);
    FirstInput.report(config, started);
    var streamsConfig = new StreamsConfig(config);
    var plan = new Plan(this, settings, streamsConfig);
    define(plan);
    Topology topology = plan.build();

    say("launching");
    var streams = new KafkaStreams(topology, streamsConfig);
    try (streams; Admin admin = Admin.create(settings.forAdmin())) {
      streams.setUncaughtExceptionHandler(cause -> {
        Main.fail(cause);
        return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
      });
      streams.setStateListener((now, before) -> {
        if (now == KafkaStreams.State.RUNNING) {
          started.countDown();
        }
      });
      streams.start();
      started.await();
      say("started");
      if (follows) {
        Thread.sleep(Long.MAX_VALUE);
      }
      new Progress(admin, id).await(plan.inputs(), plan.shuffles(), plan.output());
      say("done");
    }
    streams.cleanUp();
    System.gc();
    say("closed");
  }

  private void define(Plan plan) {
    switch (workload) {
      case "totals" -> Aggregates.totals(plan);
      case "totals-unkeyed" -> Aggregates.shuffledTotals(plan);
      case "q0" -> Projections.q0(plan);
      case "q1" -> Projections.q1(plan);
      case "q2" -> Projections.q2(plan);
      case "q3" -> LocalSellers.q3(plan);
      case "q5" -> HotAuctions.q5(plan);
      case "q7" -> HighestBids.q7(plan);
      case "q8" -> NewSellers.q8(plan);
      case "q11" -> Sessions.q11(plan);
      case "q17" -> Aggregates.q17(plan);
      case "q18" -> Projections.q18(plan);
      case "fk-join" -> Changes.join(plan);
      case "regroup" -> Changes.regroup(plan);
      default -> throw new IllegalArgumentException("no workload is named " + workload);
    }
  }

  private static void say(String line) {
    System.out.println(line);
    System.out.flush();
  }
}
