# People who open an auction in the window in which they register.
name: JOB
nodes:
  people:
    source:
      topic: INPUT-person
      event_time: {lateness: 0s}
      columns: {id: int64, name: string}
  timed:
    from: people
    derive:
      window_start: unix_ms(truncate(__timestamp, "10s"))
  auctions:
    source:
      topic: INPUT-auction
      event_time: {lateness: 0s}
      columns: {seller: int64}
  selling:
    from: auctions
    aggregate: {by: [seller], window: {tumble: 10s}, values: {auctions: count()}}
  renamed:
    from: selling
    derive: {id: seller, window_start: unix_ms(window_start)}
  sellers:
    from: renamed
    select: [id, window_start]
  joined:
    from: [timed, sellers]
    join: {by: [id, window_start], within: 10s}
  out:
    from: joined
    sink: {topic: JOB-out, key: [id]}
