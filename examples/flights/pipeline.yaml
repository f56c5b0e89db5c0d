# Running totals per airport. README.md has the commands, and the credit for the data.
name: airports
on_error: dead_letter
nodes:
  flights:
    source:
      topic: flights
      columns:
        origin: string
        dep_delay: int64 # minutes; null when the flight was cancelled
        distance: int64
      partitioned_by: [origin]
  departed:
    from: flights
    filter: dep_delay != nil
  totals:
    from: departed
    aggregate:
      by: [origin]
      values:
        flights: count()
        miles: sum(distance)
        worst_delay: max(dep_delay)
  out:
    from: totals
    sink: {topic: airport-totals, key: [origin]}
