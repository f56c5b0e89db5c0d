# Each airport's delayed flights, in SQL. README.md has the commands, and the credit for the data.
name: delays
nodes:
  flights:
    source: {topic: flights, columns: {origin: string, dep_delay: int64}}
  delays:
    sql: |
      SELECT origin, count(*) AS flights, avg(dep_delay) AS minutes
      FROM flights WHERE dep_delay > 15 GROUP BY origin
  out: {from: delays, sink: {topic: airport-delays}}
