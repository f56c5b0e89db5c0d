# The hundred dearest of the large orders, with their customers.
name: JOB
nodes:
  customers:
    source:
      topic: INPUT-customers
      changes: upsert
      primary_key: [c_custkey]
      key_format: json
      key_columns: {c_custkey: int64}
      columns: {c_custkey: int64, c_name: string}
  orders:
    source:
      topic: INPUT-orders
      changes: upsert
      primary_key: [o_orderkey]
      key_format: json
      key_columns: {o_orderkey: int64}
      columns: {o_orderkey: int64, o_custkey: int64, o_orderdate: date, o_totalprice: int64}
  lineitems:
    source:
      topic: INPUT-lineitems
      changes: upsert
      primary_key: [l_orderkey, l_linenumber]
      key_format: json
      key_columns: {l_orderkey: int64, l_linenumber: int64}
      columns: {l_orderkey: int64, l_linenumber: int64, l_quantity: int64}
  result:
    sql: |
      WITH large AS (SELECT l_orderkey, sum(l_quantity) AS quantity FROM lineitems GROUP BY l_orderkey HAVING sum(l_quantity) > 250)
      SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, quantity
      FROM large JOIN orders ON o_orderkey = l_orderkey JOIN customers ON c_custkey = o_custkey
      ORDER BY o_totalprice DESC, o_orderdate, o_orderkey LIMIT 100
  out:
    from: result
    sink: {topic: JOB-out, key: [o_orderkey]}
