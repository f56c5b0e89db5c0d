# Each customer's spending, as purchases change hands.
name: JOB
nodes:
  purchase:
    source:
      topic: INPUT-purchase
      changes: upsert
      primary_key: [id]
      key_format: json
      key_columns: {id: int64}
      columns: {id: int64, customer: int64, price: int64}
  result:
    sql: SELECT customer, count(*) AS purchases, sum(price) AS total FROM purchase GROUP BY customer
  out:
    from: result
    sink: {topic: JOB-out}
