# A year's revenue from customers and suppliers of the same nation, in one region.
name: JOB
nodes:
  regions:
    source:
      topic: INPUT-regions
      changes: upsert
      primary_key: [r_regionkey]
      key_format: json
      key_columns: {r_regionkey: int64}
      columns: {r_regionkey: int64, r_name: string}
  nations:
    source:
      topic: INPUT-nations
      changes: upsert
      primary_key: [n_nationkey]
      key_format: json
      key_columns: {n_nationkey: int64}
      columns: {n_nationkey: int64, n_name: string, n_regionkey: int64}
  suppliers:
    source:
      topic: INPUT-suppliers
      changes: upsert
      primary_key: [s_suppkey]
      key_format: json
      key_columns: {s_suppkey: int64}
      columns: {s_suppkey: int64, s_nationkey: int64}
  customers:
    source:
      topic: INPUT-customers
      changes: upsert
      primary_key: [c_custkey]
      key_format: json
      key_columns: {c_custkey: int64}
      columns: {c_custkey: int64, c_nationkey: int64}
  orders:
    source:
      topic: INPUT-orders
      changes: upsert
      primary_key: [o_orderkey]
      key_format: json
      key_columns: {o_orderkey: int64}
      columns: {o_orderkey: int64, o_custkey: int64, o_orderdate: date}
  lineitems:
    source:
      topic: INPUT-lineitems
      changes: upsert
      primary_key: [l_orderkey, l_linenumber]
      key_format: json
      key_columns: {l_orderkey: int64, l_linenumber: int64}
      columns: {l_orderkey: int64, l_linenumber: int64, l_suppkey: int64, l_extendedprice: int64, l_discount: int64}
  result:
    sql: |
      SELECT n_name, sum(l_extendedprice * (100 - l_discount)) AS revenue
      FROM regions JOIN nations ON n_regionkey = r_regionkey JOIN customers ON c_nationkey = n_nationkey
        JOIN orders ON o_custkey = c_custkey JOIN lineitems ON l_orderkey = o_orderkey
        JOIN suppliers ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
      WHERE r_name = 'ASIA' AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
      GROUP BY n_name
  out:
    from: result
    sink: {topic: JOB-out}
