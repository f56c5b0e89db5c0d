package bench;

import java.util.HashMap;
import java.util.Map;

/** TPC-H under updates. Flink joins in the order written, so the joins that leave the fewest rows come first. */
final class Tpch {
  private static final String[] LINE = {"l_orderkey", "l_linenumber"};

  private Tpch() {}

  private static String table(String columns, String... key) {
    return "%s BIGINT, %s, PRIMARY KEY (%s) NOT ENFORCED"
        .formatted(String.join(" BIGINT, ", key), columns, String.join(", ", key));
  }

  /** The sink puts the few rows of a result back in order, as it does by default. */
  private static Query query(Map<String, String> inputs, String output, String select) {
    var options = new HashMap<>(Queries.MINI_BATCH);
    options.put("table.exec.sink.require-on-conflict", "false");
    return new Query(inputs, output, select, options);
  }

  static Query unshipped() {
    return query(
        Map.of(
            "customers", table("c_mktsegment STRING", "c_custkey"),
            "orders", table("o_custkey BIGINT, o_orderdate DATE, o_shippriority BIGINT", "o_orderkey"),
            "lineitems", table("l_extendedprice BIGINT, l_discount BIGINT, l_shipdate DATE", LINE)),
        table("revenue BIGINT, o_orderdate DATE, o_shippriority BIGINT", "l_orderkey"),
        """
        SELECT l_orderkey, SUM(l_extendedprice * (100 - l_discount)) AS revenue, o_orderdate, o_shippriority
        FROM customers JOIN orders ON c_custkey = o_custkey JOIN lineitems ON l_orderkey = o_orderkey
        WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
        GROUP BY l_orderkey, o_orderdate, o_shippriority
        ORDER BY revenue DESC, o_orderdate, l_orderkey LIMIT 10
        """);
  }

  static Query localVolume() {
    return query(
        Map.of(
            "regions", table("r_name STRING", "r_regionkey"),
            "nations", table("n_name STRING NOT NULL, n_regionkey BIGINT", "n_nationkey"),
            "suppliers", table("s_nationkey BIGINT", "s_suppkey"),
            "customers", table("c_nationkey BIGINT", "c_custkey"),
            "orders", table("o_custkey BIGINT, o_orderdate DATE", "o_orderkey"),
            "lineitems", table("l_suppkey BIGINT, l_extendedprice BIGINT, l_discount BIGINT", LINE)),
        "n_name STRING, revenue BIGINT, PRIMARY KEY (n_name) NOT ENFORCED",
        """
        SELECT n_name, SUM(l_extendedprice * (100 - l_discount))
        FROM regions JOIN nations ON n_regionkey = r_regionkey JOIN customers ON c_nationkey = n_nationkey
          JOIN orders ON o_custkey = c_custkey JOIN lineitems ON l_orderkey = o_orderkey
          JOIN suppliers ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
        WHERE r_name = 'ASIA' AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
        GROUP BY n_name
        """);
  }

  /** One sum serves both the condition and the result, where TPC-H's text joins the lines a second time. */
  static Query largeOrders() {
    return query(
        Map.of(
            "customers", table("c_name STRING", "c_custkey"),
            "orders", table("o_custkey BIGINT, o_orderdate DATE, o_totalprice BIGINT", "o_orderkey"),
            "lineitems", table("l_quantity BIGINT", LINE)),
        table("c_name STRING, c_custkey BIGINT, o_orderdate DATE, o_totalprice BIGINT, quantity BIGINT", "o_orderkey"),
        """
        SELECT o_orderkey, c_name, c_custkey, o_orderdate, o_totalprice, quantity
        FROM (SELECT l_orderkey, SUM(l_quantity) AS quantity FROM lineitems GROUP BY l_orderkey HAVING SUM(l_quantity) > 250)
          JOIN orders ON o_orderkey = l_orderkey JOIN customers ON c_custkey = o_custkey
        ORDER BY o_totalprice DESC, o_orderdate, o_orderkey LIMIT 100
        """);
  }
}
