package bench;

import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.FileUtils;

/** One command of the harness. A bounded job stops at the offsets that were the latest at its start. */
record Job(boolean bounded, Query query, String name, String input) {
  private static final long POLL_MS = 20;

  static Job parse(String command) {
    String[] words = command.split(" ");
    if (words.length != 4 || !words[0].matches("run|follow")) {
      throw new IllegalArgumentException("want \"run|follow WORKLOAD JOB IN\", got: " + command);
    }
    return new Job(words[0].equals("run"), Queries.named(words[1]), words[2], words[3]);
  }

  void execute(MiniCluster cluster, Settings settings) throws Exception {
    JobGraph graph = plan(settings);
    StartingGate.shut();
    say("launching");
    JobID id = cluster.submitJob(graph).get().getJobID();
    CompletableFuture<JobResult> result = cluster.requestJobResult(id);
    while (!result.isDone() && !ready(cluster, id)) {
      Thread.sleep(POLL_MS);
    }
    if (!result.isDone()) {
      say("started");
    }
    StartingGate.open();
    // Throws if the job failed. It succeeds only once its last checkpoint is committed to Kafka.
    result.get().toJobExecutionResult(Job.class.getClassLoader());
    say("done");
    FileUtils.deleteDirectory(settings.checkpoints(name).toFile());
    // Or the next run would pay for collecting this one's state and classes.
    System.gc();
    say("closed");
  }

  private JobGraph plan(Settings settings) throws Exception {
    Configuration configuration = settings.job(name, query);
    var streams = StreamExecutionEnvironment.getExecutionEnvironment(configuration);
    var tables = StreamTableEnvironment.create(streams);
    var topics = new Topics(settings.brokers(), this);
    query.inputs().forEach((table, columns) -> tables.executeSql(topics.source(table, columns)));
    tables.executeSql(topics.sink(query.output()));
    tables.createStatementSet().addInsertSql("INSERT INTO results " + query.select()).attachAsDataStream();
    return streams.getStreamGraph().getJobGraph();
  }

  /** A task runs once its code is compiled, its state restored and its old transactions aborted. */
  private boolean ready(MiniCluster cluster, JobID id) throws Exception {
    // Only a bounded job is sure to have input for its consumers to bring to the gate.
    if (bounded && !StartingGate.reached()) {
      return false;
    }
    boolean deployed = false;
    for (AccessExecutionVertex task : cluster.getExecutionGraph(id).get().getAllExecutionVertices()) {
      if (task.getExecutionState() != ExecutionState.RUNNING) {
        return false;
      }
      deployed = true;
    }
    return deployed;
  }

  private static void say(String word) {
    System.out.println(word);
    System.out.flush();
  }
}
