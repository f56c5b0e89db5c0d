package bench;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;

/**
 * Nexmark q11: sessions by bidder. The built-in session windows scan a range, delete and insert for
 * each bid; holding a bidder's few sessions in one value takes a get and a put, both cached.
 */
final class Sessions {
  private static final long GAP_MS = 10_000;

  public static final class Bid {
    public long bidder;
    public long dateTime;
  }

  public record Row(long bidder, long bid_count, long window_start, long window_end) {}

  private record Session(long bids, long start, long end) {
    boolean overlaps(Session other) {
      return start < other.end && other.start < end;
    }

    Session merge(Session other) {
      return new Session(bids + other.bids, Math.min(start, other.start), Math.max(end, other.end));
    }
  }

  /** Output is keyed by place in the list. A merge frees a place, whose key must then be deleted. */
  private record History(int placesUsed, List<Session> sessions) {
    static final History NONE = new History(0, List.of());
    static final Serde<History> SERDE = Binary.serde(History::write, History::read);

    History add(long time) {
      var joined = new Session(1, time, time + GAP_MS);
      var next = new ArrayList<Session>(sessions.size() + 1);
      for (Session session : sessions) {
        if (session.overlaps(joined)) {
          joined = joined.merge(session);
        } else {
          next.add(session);
        }
      }
      next.add(joined);
      return new History(Math.max(placesUsed, next.size()), next);
    }

    List<KeyValue<String, Row>> rows(long bidder) {
      var rows = new ArrayList<KeyValue<String, Row>>(placesUsed);
      for (int place = 0; place < placesUsed; place++) {
        Session s = place < sessions.size() ? sessions.get(place) : null;
        rows.add(KeyValue.pair(bidder + "/" + place, s == null ? null : new Row(bidder, s.bids, s.start, s.end)));
      }
      return rows;
    }

    byte[] write() {
      ByteBuffer out = ByteBuffer.allocate(Integer.BYTES + 3 * Long.BYTES * sessions.size()).putInt(placesUsed);
      for (Session session : sessions) {
        out.putLong(session.bids).putLong(session.start).putLong(session.end);
      }
      return out.array();
    }

    static History read(ByteBuffer in) {
      int placesUsed = in.getInt();
      var sessions = new ArrayList<Session>(placesUsed);
      while (in.hasRemaining()) {
        sessions.add(new Session(in.getLong(), in.getLong(), in.getLong()));
      }
      return new History(placesUsed, sessions);
    }
  }

  private Sessions() {}

  static void q11(Plan plan) {
    var times = plan.read("bid", Bid.class).map((key, bid) -> KeyValue.pair(bid.bidder, bid.dateTime));
    var rows = plan.shuffle(times, Serdes.Long(), Serdes.Long())
        .groupByKey()
        .aggregate(() -> History.NONE, (bidder, time, history) -> history.add(time),
            Plan.store("sessions", Serdes.Long(), History.SERDE))
        .toStream()
        .flatMap((bidder, history) -> history.rows(bidder));
    plan.write(rows, Serdes.String(), Row.class);
  }
}
