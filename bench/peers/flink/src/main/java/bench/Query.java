package bench;

import java.util.Map;

/**
 * A workload in Flink SQL.
 *
 * @param inputs the columns of each input table: only those that the query needs, as the JSON format skips the rest
 * @param output the columns of the result, with a primary key if its rows are updated
 * @param options the planner's options for this query
 */
record Query(Map<String, String> inputs, String output, String select, Map<String, String> options) {}
