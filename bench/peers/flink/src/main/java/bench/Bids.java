package bench;

import java.util.Map;

/** The workloads that report on bids, or take their text apart. */
final class Bids {
  private static final String TIME = "TO_TIMESTAMP_LTZ(`dateTime`, 3)";
  private static final String VISITS = "auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` BIGINT NOT NULL";

  private static final String COUNT_COLUMNS = """
      total_bids BIGINT, rank1_bids BIGINT, rank2_bids BIGINT, rank3_bids BIGINT,
      total_bidders BIGINT, rank1_bidders BIGINT, rank2_bidders BIGINT, rank3_bidders BIGINT,
      total_auctions BIGINT, rank1_auctions BIGINT, rank2_auctions BIGINT, rank3_auctions BIGINT""";
  private static final String COUNTS =
      String.join(", ", byRank("*"), byRank("DISTINCT bidder"), byRank("DISTINCT auction"));

  private Bids() {}

  private static String byRank(String counted) {
    return """
        COUNT(%1$s), COUNT(%1$s) FILTER (WHERE price < 10000),
        COUNT(%1$s) FILTER (WHERE price >= 10000 AND price < 1000000), COUNT(%1$s) FILTER (WHERE price >= 1000000)
        """.formatted(counted);
  }

  static Query calculation() {
    return new Query(
        Map.of("bid", Queries.BID),
        """
        auction BIGINT, bidder BIGINT, price DECIMAL(23, 3), time_of_day STRING, `dateTime` BIGINT, extra STRING,
        c_counts INT
        """,
        """
        SELECT auction, bidder, 0.908 * price,
          CASE WHEN HOUR(%1$s) BETWEEN 8 AND 18 THEN 'day'
            WHEN HOUR(%1$s) <= 6 OR HOUR(%1$s) >= 20 THEN 'night' ELSE 'other' END,
          `dateTime`, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))
        FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000
        """.formatted(TIME),
        Map.of());
  }

  static Query byDay() {
    return new Query(
        Map.of("bid", VISITS),
        "`day` DATE, " + COUNT_COLUMNS + ", PRIMARY KEY (`day`) NOT ENFORCED",
        "SELECT `day`, %s FROM (SELECT *, CAST(%s AS DATE) AS `day` FROM bid) GROUP BY `day`".formatted(COUNTS, TIME),
        Queries.MINI_BATCH);
  }

  static Query byChannel() {
    return new Query(
        Map.of("bid", VISITS + ", channel STRING NOT NULL"),
        "channel STRING, `day` DATE, `minute` STRING, " + COUNT_COLUMNS + ", PRIMARY KEY (channel, `day`) NOT ENFORCED",
        """
        SELECT channel, `day`, DATE_FORMAT(TO_TIMESTAMP_LTZ(MAX(`dateTime`), 3), 'HH:mm'), %s
        FROM (SELECT *, CAST(%s AS DATE) AS `day` FROM bid) GROUP BY channel, `day`
        """.formatted(COUNTS, TIME),
        Queries.MINI_BATCH);
  }

  static Query topTen() {
    return new Query(
        Map.of("bid", Queries.WHOLE_BID),
        Queries.WHOLE_BID + ", place BIGINT, PRIMARY KEY (auction, place) NOT ENFORCED",
        """
        SELECT * FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, `dateTime`, extra) AS place FROM bid)
        WHERE place <= 10
        """,
        Map.of());
  }

  static Query channelIds() {
    String columns = "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING";
    return new Query(
        Map.of("bid", columns + ", url STRING"),
        columns + ", channel_id STRING",
        """
        SELECT * FROM (
          SELECT auction, bidder, price, channel,
            CASE LOWER(channel) WHEN 'web' THEN '0' WHEN 'ios' THEN '1' WHEN 'android' THEN '2'
              ELSE REGEXP_EXTRACT(url, 'com/([a-m][^/]*)', 1) END AS channel_id
          FROM bid)
        WHERE channel_id IS NOT NULL
        """,
        Map.of());
  }

  static Query directories() {
    String columns = "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING";
    return new Query(
        Map.of("bid", columns + ", url STRING"),
        columns + ", dir1 STRING, dir2 STRING, dir3 STRING",
        """
        SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 2), SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4)
        FROM bid
        """,
        Map.of());
  }
}
