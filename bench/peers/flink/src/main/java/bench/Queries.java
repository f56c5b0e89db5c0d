package bench;

import java.util.Map;

/** The workloads. */
final class Queries {
  // Time never goes back within a partition. The watermark trails by 2 ms so that a session is
  // still open for a bid that comes in the very millisecond of its end.
  private static final String EVENT_TIME =
      ", ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts - INTERVAL '0.002' SECOND";

  static final String BID = "auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` BIGINT, extra STRING";
  static final String WHOLE_BID = BID + ", channel STRING, url STRING";

  // Every checkpoint flushes the batch, and nothing is visible before one. A timer that fired
  // between checkpoints would only write more updates.
  static final Map<String, String> MINI_BATCH = Map.of(
      "table.exec.mini-batch.enabled", "true",
      "table.exec.mini-batch.allow-latency", "1 h",
      "table.exec.mini-batch.size", "1000000",
      // An upsert sink need not be told whether a row is the first of its key.
      "table.exec.deduplicate.insert-update-after-sensitive-enabled", "false");

  private Queries() {}

  /** Varve has some workloads in two forms, which are one to Flink. */
  static Query named(String workload) {
    return switch (workload.replace("-sql", "")) {
      case "totals", "totals-unkeyed" -> totals();
      case "q0" -> passThrough();
      case "q1" -> currencyConversion();
      case "q2" -> selection();
      case "q3" -> localSellers();
      case "q4" -> Auctions.averageByCategory();
      case "q5" -> hotItems();
      case "q6" -> Auctions.averageBySeller();
      case "q7" -> highestBid();
      case "q8" -> newSellers();
      case "q9" -> Auctions.winningBids();
      case "q11" -> sessions();
      case "q14" -> Bids.calculation();
      case "q15" -> Bids.byDay();
      case "q16" -> Bids.byChannel();
      case "q17" -> dailyStatistics();
      case "q18" -> lastBids();
      case "q19" -> Bids.topTen();
      case "q20" -> Auctions.expandedBids();
      case "q21" -> Bids.channelIds();
      case "q22" -> Bids.directories();
      case "fk-join" -> Changes.join();
      case "regroup" -> Changes.regroup();
      case "tpch-q3" -> Tpch.unshipped();
      case "tpch-q5" -> Tpch.localVolume();
      case "tpch-q18" -> Tpch.largeOrders();
      default -> throw new IllegalArgumentException("unknown workload: " + workload);
    };
  }

  private static Query totals() {
    return new Query(
        Map.of("bid", "auction BIGINT NOT NULL, price BIGINT"),
        "auction BIGINT, bids BIGINT, total BIGINT, highest BIGINT, PRIMARY KEY (auction) NOT ENFORCED",
        "SELECT auction, COUNT(*), SUM(price), MAX(price) FROM bid GROUP BY auction",
        MINI_BATCH);
  }

  private static Query passThrough() {
    return new Query(Map.of("bid", BID), BID, "SELECT * FROM bid", Map.of());
  }

  private static Query currencyConversion() {
    return new Query(
        Map.of("bid", BID),
        "auction BIGINT, bidder BIGINT, price DECIMAL(23, 3), `dateTime` BIGINT, extra STRING",
        "SELECT auction, bidder, 0.908 * price, `dateTime`, extra FROM bid",
        Map.of());
  }

  private static Query selection() {
    String columns = "auction BIGINT, price BIGINT";
    return new Query(Map.of("bid", columns), columns, "SELECT * FROM bid WHERE MOD(auction, 123) = 0", Map.of());
  }

  private static Query localSellers() {
    return new Query(
        Map.of(
            "auction", "id BIGINT, seller BIGINT, category BIGINT",
            "person", "id BIGINT, name STRING, city STRING, state STRING"),
        "name STRING, city STRING, state STRING, id BIGINT",
        """
        SELECT p.name, p.city, p.state, a.id
        FROM auction a JOIN person p ON a.seller = p.id
        WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')
        """,
        Map.of());
  }

  private static Query hotItems() {
    return new Query(
        Map.of("bid", "auction BIGINT" + EVENT_TIME),
        "window_end BIGINT, auction BIGINT, num BIGINT",
        """
        SELECT %s, auction, num FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY num DESC, auction) AS place
          FROM (
            SELECT window_start, window_end, auction, COUNT(*) AS num
            FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
            GROUP BY window_start, window_end, auction))
        WHERE place = 1
        """.formatted(epochMillis("window_end")),
        Map.of());
  }

  /** A running top 1 holds one row a window, where a window rank would buffer every bid. */
  private static Query highestBid() {
    return new Query(
        Map.of("bid", BID),
        "window_end BIGINT, " + BID + ", PRIMARY KEY (window_end) NOT ENFORCED",
        """
        SELECT window_end, auction, bidder, price, `dateTime`, extra FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY window_end ORDER BY price DESC, `dateTime`) AS place
          FROM (SELECT *, `dateTime` / 10000 * 10000 + 10000 AS window_end FROM bid))
        WHERE place = 1
        """,
        Map.of());
  }

  private static Query newSellers() {
    return new Query(
        Map.of("auction", "seller BIGINT" + EVENT_TIME, "person", "id BIGINT, name STRING" + EVENT_TIME),
        "id BIGINT, name STRING, window_start BIGINT",
        """
        SELECT p.id, p.name, %s
        FROM (
          SELECT id, name, window_start, window_end
          FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND))) p
        JOIN (
          SELECT seller, window_start, window_end
          FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))
          GROUP BY seller, window_start, window_end) a
        ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end
        """.formatted(epochMillis("p.window_start")),
        Map.of());
  }

  /** Flink merges sessions that only touch, so "less than 10 s apart" is a gap of 9.999 s. */
  private static Query sessions() {
    return new Query(
        Map.of("bid", "bidder BIGINT, `dateTime` BIGINT" + EVENT_TIME),
        "bidder BIGINT, bid_count BIGINT, window_start BIGINT, window_end BIGINT",
        """
        SELECT bidder, COUNT(*), MIN(`dateTime`), MAX(`dateTime`) + 10000
        FROM TABLE(SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '9.999' SECOND))
        GROUP BY bidder, window_start, window_end
        """,
        Map.of());
  }

  /** A window of a day writes each row once, and formats the day once a row rather than once a bid. */
  private static Query dailyStatistics() {
    return new Query(
        Map.of("bid", "auction BIGINT, price BIGINT" + EVENT_TIME),
        """
        auction BIGINT, `day` STRING, total_bids BIGINT, rank1_bids BIGINT, rank2_bids BIGINT, rank3_bids BIGINT,
        min_price BIGINT, max_price BIGINT, avg_price BIGINT, sum_price BIGINT
        """,
        """
        SELECT auction, CAST(CAST(window_start AS DATE) AS STRING), COUNT(*),
          COUNT(*) FILTER (WHERE price < 10000),
          COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
          COUNT(*) FILTER (WHERE price >= 1000000),
          MIN(price), MAX(price), SUM(price) / COUNT(*), SUM(price)
        FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '1' DAY))
        GROUP BY auction, window_start, window_end
        """,
        Map.of());
  }

  /** An auction's bids share a partition and are in time order there, so the last to arrive is the last. */
  private static Query lastBids() {
    return new Query(
        Map.of("bid", WHOLE_BID + ", arrival AS PROCTIME()"),
        WHOLE_BID + ", PRIMARY KEY (bidder, auction) NOT ENFORCED",
        """
        SELECT auction, bidder, price, `dateTime`, extra, channel, url FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY arrival DESC) AS place FROM bid)
        WHERE place = 1
        """,
        MINI_BATCH);
  }

  /** Exact for the bounds of these windows, which fall on whole seconds. */
  private static String epochMillis(String timestamp) {
    return "CAST(TIMESTAMPDIFF(SECOND, TIMESTAMP '1970-01-01 00:00:00', %s) AS BIGINT) * 1000".formatted(timestamp);
  }
}
