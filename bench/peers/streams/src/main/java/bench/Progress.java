package bench;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.TopicPartition;

/** Tells from the broker's offsets when a job has committed all of its work. */
record Progress(Admin admin, String group) {
  /** Each look costs CPU that is charged to the job. */
  private static final long LOOK_EVERY_MS = 50;

  /**
   * Offsets commit in the same transaction as the records that they caused. So once the inputs are
   * committed the first repartition topic is complete, and so on to the output.
   */
  void await(List<String> inputs, List<String> shuffles, String output)
      throws ExecutionException, InterruptedException {
    awaitConsumed(inputs);
    for (String shuffle : shuffles) {
      awaitConsumed(List.of(shuffle));
    }
    // The last transaction's markers may reach the offsets before they reach the output.
    var written = ends(List.of(output), IsolationLevel.READ_UNCOMMITTED);
    while (!reached(ends(List.of(output), IsolationLevel.READ_COMMITTED), written)) {
      Thread.sleep(1);
    }
  }

  private void awaitConsumed(List<String> topics) throws ExecutionException, InterruptedException {
    var ends = ends(topics, IsolationLevel.READ_UNCOMMITTED);
    while (!reached(committed(), ends)) {
      Thread.sleep(LOOK_EVERY_MS);
    }
  }

  private static boolean reached(Map<TopicPartition, Long> at, Map<TopicPartition, Long> goal) {
    return goal.entrySet().stream().allMatch(end -> at.getOrDefault(end.getKey(), 0L) >= end.getValue());
  }

  private Map<TopicPartition, Long> committed() throws ExecutionException, InterruptedException {
    var offsets = new HashMap<TopicPartition, Long>();
    admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get()
        .forEach((partition, at) -> offsets.put(partition, at == null ? 0 : at.offset()));
    return offsets;
  }

  private Map<TopicPartition, Long> ends(List<String> topics, IsolationLevel isolation)
      throws ExecutionException, InterruptedException {
    var wanted = new HashMap<TopicPartition, OffsetSpec>();
    for (var topic : admin.describeTopics(topics).allTopicNames().get().values()) {
      for (var partition : topic.partitions()) {
        wanted.put(new TopicPartition(topic.name(), partition.partition()), OffsetSpec.latest());
      }
    }
    var ends = new HashMap<TopicPartition, Long>();
    admin.listOffsets(wanted, new ListOffsetsOptions(isolation)).all().get()
        .forEach((partition, end) -> ends.put(partition, end.offset()));
    return ends;
  }
}
