package bench;

import java.util.HashMap;
import java.util.Map;

/** The workloads over change data. */
final class Changes {
  private static final String KEY = ", PRIMARY KEY (id) NOT ENFORCED";
  private static final String PURCHASE = "id BIGINT, customer BIGINT NOT NULL, price BIGINT" + KEY;

  private Changes() {}

  static Query join() {
    var options = new HashMap<>(Queries.MINI_BATCH);
    // The join shuffles by customer, so the sink must put each purchase's changes back in order, as it does by default.
    options.put("table.exec.sink.require-on-conflict", "false");
    return new Query(
        Map.of("purchase", PURCHASE, "customer", "id BIGINT, name STRING, state STRING" + KEY),
        "id BIGINT, price BIGINT, name STRING, state STRING" + KEY,
        "SELECT p.id, p.price, c.name, c.state FROM purchase p JOIN customer c ON c.id = p.customer",
        options);
  }

  static Query regroup() {
    return new Query(
        Map.of("purchase", PURCHASE),
        "customer BIGINT, purchases BIGINT, total BIGINT, PRIMARY KEY (customer) NOT ENFORCED",
        "SELECT customer, COUNT(*), SUM(price) FROM purchase GROUP BY customer",
        Queries.MINI_BATCH);
  }
}
