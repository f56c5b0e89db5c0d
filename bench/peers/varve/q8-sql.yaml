# People who open an auction in the window in which they register.
name: JOB
nodes:
  person:
    source:
      topic: INPUT-person
      event_time: {lateness: 0s}
      columns: {id: int64, name: string}
      partitioned_by: [id]
  auction:
    source:
      topic: INPUT-auction
      event_time: {lateness: 0s}
      columns: {seller: int64}
  result:
    sql: |
      WITH sellers AS (SELECT seller, window_start FROM tumble(auction, INTERVAL '10 seconds') GROUP BY seller, window_start)
      SELECT p.id, p.name, (extract(epoch FROM p.window_start) * 1000)::bigint AS window_start
      FROM tumble(person, INTERVAL '10 seconds') p JOIN sellers s ON p.id = s.seller AND p.window_start = s.window_start
  out:
    from: result
    sink: {topic: JOB-out, key: [id]}
