package bench;

import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Reports the first poll that brings input. A task starts work once its own stores are open, which
 * can be before the client is RUNNING, and that work must be measured too.
 */
public final class FirstInput implements ConsumerInterceptor<byte[], byte[]> {
  private static final String LATCH = "bench.first.input";
  private CountDownLatch latch;

  static void report(Map<String, Object> config, CountDownLatch latch) {
    config.put("main.consumer.interceptor.classes", FirstInput.class.getName());
    config.put("main.consumer." + LATCH, latch);
  }

  @Override
  public void configure(Map<String, ?> config) {
    latch = (CountDownLatch) config.get(LATCH);
  }

  @Override
  public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> records) {
    if (!records.isEmpty()) {
      latch.countDown();
    }
    return records;
  }

  @Override
  public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

  @Override
  public void close() {}
}
