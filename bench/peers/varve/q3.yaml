# Who sells in three states, in one category. Joins are bounded in time, so this one takes a year for "ever".
name: JOB
nodes:
  auctions:
    source:
      topic: INPUT-auction
      event_time: {lateness: 0s}
      columns: {id: int64, seller: int64, category: int64}
  in-category:
    from: auctions
    filter: category == 10
  sales:
    from: in-category
    select: [seller, id]
  people:
    source:
      topic: INPUT-person
      event_time: {lateness: 0s}
      columns: {id: int64, name: string, city: string, state: string}
  local:
    from: people
    filter: state in ["OR", "ID", "CA"]
  as-seller:
    from: local
    derive: {seller: id}
  sellers:
    from: as-seller
    select: [seller, name, city, state]
  joined:
    from: [sales, sellers]
    join: {by: [seller], within: 365d}
  row:
    from: joined
    select: [name, city, state, id]
  out:
    from: row
    sink: {topic: JOB-out}
