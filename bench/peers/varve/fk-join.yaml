# Each purchase with its customer, as both change.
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
  customer:
    source:
      topic: INPUT-customer
      changes: upsert
      primary_key: [id]
      key_format: json
      key_columns: {id: int64}
      columns: {id: int64, name: string, state: string}
  result:
    sql: SELECT p.id, p.price, c.name, c.state FROM purchase p JOIN customer c ON c.id = p.customer
  out:
    from: result
    sink: {topic: JOB-out}
