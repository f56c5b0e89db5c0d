package bench;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Holds each consumer's first poll until the measurement begins. Flink starts its tasks
 * independently, so a source would otherwise work unmeasured while the sink still sets up its
 * transactions.
 */
public final class StartingGate implements ConsumerInterceptor<byte[], byte[]> {
  // Kafka makes interceptors from a class name, so they can share only static state.
  private static volatile CompletableFuture<Void> opened = new CompletableFuture<>();
  private static volatile boolean reached;

  static void shut() {
    opened = new CompletableFuture<>();
    reached = false;
  }

  static boolean reached() {
    return reached;
  }

  static void open() {
    opened.complete(null);
  }

  @Override
  public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> records) {
    reached = true;
    opened.join();
    return records;
  }

  @Override
  public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

  @Override
  public void configure(Map<String, ?> properties) {}

  @Override
  public void close() {}
}
