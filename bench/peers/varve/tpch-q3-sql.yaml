# The ten unshipped orders with the most revenue, in one segment.
name: JOB
nodes:
  customers:
    source:
      topic: INPUT-customers
      changes: upsert
      primary_key: [c_custkey]
      key_format: json
      key_columns: {c_custkey: int64}
      columns: {c_custkey: int64, c_mktsegment: string}
  orders:
    source:
      topic: INPUT-orders
      changes: upsert
      primary_key: [o_orderkey]
      key_format: json
      key_columns: {o_orderkey: int64}
      columns: {o_orderkey: int64, o_custkey: int64, o_orderdate: date, o_shippriority: int64}
  lineitems:
    source:
      topic: INPUT-lineitems
      changes: upsert
      primary_key: [l_orderkey, l_linenumber]
      key_format: json
      key_columns: {l_orderkey: int64, l_linenumber: int64}
      columns: {l_orderkey: int64, l_linenumber: int64, l_extendedprice: int64, l_discount: int64, l_shipdate: date}
  result:
    sql: |
      SELECT l_orderkey, sum(l_extendedprice * (100 - l_discount)) AS revenue, o_orderdate, o_shippriority
      FROM customers JOIN orders ON c_custkey = o_custkey JOIN lineitems ON l_orderkey = o_orderkey
      WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
      GROUP BY l_orderkey, o_orderdate, o_shippriority
      ORDER BY revenue DESC, o_orderdate, l_orderkey LIMIT 10
  out:
    from: result
    sink: {topic: JOB-out, key: [l_orderkey]}
