package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Serdes for state and repartition topics: fixed-width numbers, and then any text. */
final class Binary {
  static final Serde<long[]> LONGS = serde(Binary::longs, Binary::readLongs);

  private Binary() {}

  static <T> Serde<T> serde(Function<T, byte[]> write, Function<ByteBuffer, T> read) {
    return Serdes.serdeFrom(
        (topic, value) -> value == null ? null : write.apply(value),
        (topic, bytes) -> bytes == null ? null : read.apply(ByteBuffer.wrap(bytes)));
  }

  static byte[] longs(long... numbers) {
    return buffer(numbers, 0).array();
  }

  static byte[] longsAndText(String text, long... numbers) {
    byte[] tail = text.getBytes(UTF_8);
    return buffer(numbers, tail.length).put(tail).array();
  }

  static String readText(ByteBuffer in) {
    return new String(in.array(), in.position(), in.remaining(), UTF_8);
  }

  /** The key under which the input topics hold an id. */
  static byte[] decimal(long id) {
    return Long.toString(id).getBytes(UTF_8);
  }

  private static ByteBuffer buffer(long[] numbers, int spare) {
    ByteBuffer out = ByteBuffer.allocate(numbers.length * Long.BYTES + spare);
    for (long number : numbers) {
      out.putLong(number);
    }
    return out;
  }

  private static long[] readLongs(ByteBuffer in) {
    long[] numbers = new long[in.remaining() / Long.BYTES];
    for (int i = 0; i < numbers.length; i++) {
      numbers[i] = in.getLong();
    }
    return numbers;
  }
}
