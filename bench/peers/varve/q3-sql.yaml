# Who sells in three states, in one category.
name: JOB
nodes:
  auction:
    source:
      topic: INPUT-auction
      columns: {id: int64, seller: int64, category: int64}
      partitioned_by: [id]
  person:
    source:
      topic: INPUT-person
      columns: {id: int64, name: string, city: string, state: string}
      partitioned_by: [id]
  result:
    sql: |
      SELECT p.name, p.city, p.state, a.id
      FROM auction a JOIN person p ON a.seller = p.id
      WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')
  out:
    from: result
    sink: {topic: JOB-out}
