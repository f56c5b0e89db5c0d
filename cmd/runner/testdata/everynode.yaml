# Every kind of node that a pipeline file has. The upgrade test names the job and adds the sinks.
name: JOB
nodes:
  orders: {source: {topic: JOB-orders, columns: {id: int64, user: int64, sku: int64, tags: [string], t: timestamp(s)}, event_time: t}}
  users: {source: {topic: JOB-orders, columns: {user: int64, id: int64, t: timestamp(s)}, partitioned_by: [user], event_time: t}}
  baskets: {source: {topic: JOB-orders, columns: {user: int64, sku: int64, t: timestamp(s)}, partitioned_by: [user], event_time: t}}
  idling: {source: {topic: JOB-orders, columns: {sku: int64, t: timestamp(s)}, event_time: {column: t, lateness: 10s, idle_after: 1h}}}
  prices: {source: {topic: JOB-prices, columns: {sku: int64, price: int64, since: timestamp(s)}, event_time: since}}
  copies: {from: prices, sink: {topic: JOB-copies, raw: true}}

  even: {from: orders, filter: id % 2 == 0}
  odd: {from: orders, filter: id % 2 == 1}
  both: {from: [even, odd], merge: {}}
  moved: {from: both, repartition: {by: [user]}}
  tags: {from: orders, unnest: tags}

  once: {from: orders, dedupe: {by: [id], within: 1m}}
  ever: {from: users, dedupe: {by: [user]}}

  priced: {from: [once, prices], join: {by: [sku], as_of: true, type: left}}
  quoted: {from: [orders, prices], join: {by: [sku], as_of: true}}
  near: {from: [orders, prices], join: {by: [sku], within: 5s, type: full}}
  kept: {from: [orders, prices], join: {by: [sku], within: 5s, type: left}}
  skus: {from: baskets, select: [user, sku]}
  paired: {from: [users, skus], join: {by: [user], within: 30s, copartitioned: true}}

  tagged: {from: tags, aggregate: {by: [tags], values: {n: count()}}}
  overall: {from: orders, aggregate: {values: {n: count()}}}
  recent: {from: orders, aggregate: {by: [sku], ttl: 1h, values: {n: count()}}}
  totals: {from: users, aggregate: {by: [user], values: {total: sum(id)}}}
  halves: {from: totals, derive: {half: total / 2}}
  large: {from: halves, filter: total % 3 != 0}
  shown: {from: large, select: [user, half]}

  # The floats are halves, so that no order of adding them rounds.
  typed: {source: {topic: JOB-orders, columns: {id: int64, user: int32, sku: uint64, cost: "decimal(10,2)", weight: float64, note: string, t: timestamp(s)}, event_time: t}}
  functions:
    from: typed
    aggregate:
      by: [sku]
      values: &functions
        rows: count()
        notes: count(note)
        odd: count() where id % 2 == 1
        users: count_distinct(user)
        texts: count_distinct(note)
        ids: sum(id)
        narrow: sum(user)
        unsigned: sum(sku)
        costs: sum(cost)
        weights: sum(weight)
        mean_id: avg(id)
        mean_cost: avg(cost)
        mean_weight: avg(weight)
        least: min(id)
        least_note: min(note)
        earliest: min(t)
        most: max(cost)
        most_weight: max(weight)
        oldest: first(note)
        newest: last(id)
  tumbles: {from: typed, aggregate: {by: [sku], window: {tumble: 70s}, values: *functions}}
  slides: {from: typed, aggregate: {by: [sku], window: {size: 90s, every: 30s}, values: *functions}}
  visits: {from: typed, aggregate: {by: [user], window: {session: 12s}, values: *functions}}

  sessions: {from: moved, aggregate: {by: [user], window: {session: 8s}, values: {n: count(), newest: last(id)}}}
  hops: {from: orders, aggregate: {by: [sku], window: {size: 30s, every: 10s}, values: {users: count_distinct(user), mean: avg(id)}}}
  local: {from: users, aggregate: {by: [user], window: {tumble: 70s}, values: {n: count()}}}
  uncombined: {from: idling, aggregate: {by: [sku], window: {tumble: 70s}, values: {n: count()}}}
  early: {from: orders, aggregate: {by: [sku], window: {tumble: 70s, emit: updates}, values: {n: count()}}}
  early-hops: {from: orders, aggregate: {by: [sku], window: {size: 90s, every: 30s, emit: updates}, values: {n: count()}}}
  early-sessions: {from: moved, aggregate: {by: [user], window: {session: 12s, emit: updates}, values: {n: count()}}}
  clocked: {from: orders, aggregate: {by: [sku], window: {tumble: 3650d, time: processing}, values: {n: count()}}}

  best: {from: hops, top: {n: 2, of: mean, window: {tumble: 1m}}}
  lowest: {from: orders, top: {n: 3, of: id, smallest: true, by: [sku]}}
