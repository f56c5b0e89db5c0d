package bench;

import java.util.Map;

/** The workloads that join bids to their auctions. As in Nexmark, the joins keep every row. */
final class Auctions {
  private static final String AUCTION =
      "id BIGINT NOT NULL, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT,"
          + " `dateTime` BIGINT, expires BIGINT, seller BIGINT, category BIGINT, extra STRING";
  private static final String BID_TIMES = "auction BIGINT, price BIGINT, `dateTime` BIGINT";
  private static final String WHILE_OPEN =
      "auction a JOIN bid b ON a.id = b.auction AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires";

  private Auctions() {}

  static Query averageByCategory() {
    return new Query(
        Map.of("auction", "id BIGINT, `dateTime` BIGINT, expires BIGINT, category BIGINT NOT NULL", "bid", BID_TIMES),
        "category BIGINT, average BIGINT, PRIMARY KEY (category) NOT ENFORCED",
        """
        SELECT category, AVG(price)
        FROM (SELECT a.category, MAX(b.price) AS price FROM %s GROUP BY a.id, a.category)
        GROUP BY category
        """.formatted(WHILE_OPEN),
        Queries.MINI_BATCH);
  }

  /** Flink has no OVER aggregate of changing rows, so this is each seller's latest average. */
  static Query averageBySeller() {
    return new Query(
        Map.of("auction", "id BIGINT, `dateTime` BIGINT, expires BIGINT, seller BIGINT NOT NULL", "bid", BID_TIMES),
        "seller BIGINT, average BIGINT, PRIMARY KEY (seller) NOT ENFORCED",
        """
        SELECT seller, AVG(price) FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS place
          FROM (SELECT a.id, a.seller, a.expires, MAX(b.price) AS price FROM %s GROUP BY a.id, a.seller, a.expires))
        WHERE place <= 10
        GROUP BY seller
        """.formatted(WHILE_OPEN),
        Queries.MINI_BATCH);
  }

  static Query winningBids() {
    return new Query(
        Map.of("auction", AUCTION, "bid", Queries.BID),
        AUCTION + ", bidder BIGINT, price BIGINT, bid_time BIGINT, bid_extra STRING, PRIMARY KEY (id) NOT ENFORCED",
        """
        SELECT id, itemName, description, initialBid, reserve, `dateTime`, expires, seller, category, extra,
          bidder, price, bid_time, bid_extra
        FROM (
          SELECT a.*, b.bidder, b.price, b.`dateTime` AS bid_time, b.extra AS bid_extra,
            ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.`dateTime`, b.extra) AS place
          FROM %s)
        WHERE place = 1
        """.formatted(WHILE_OPEN),
        Map.of());
  }

  static Query expandedBids() {
    return new Query(
        Map.of("auction", AUCTION, "bid", Queries.WHOLE_BID),
        AUCTION + ", bidder BIGINT, price BIGINT, bid_time BIGINT, bid_extra STRING, channel STRING, url STRING",
        """
        SELECT a.*, b.bidder, b.price, b.`dateTime`, b.extra, b.channel, b.url
        FROM bid b JOIN auction a ON b.auction = a.id
        WHERE a.category = 10
        """,
        Map.of());
  }
}
